#include "spate/assess/features.h"

#include "spate/io/input/encode/keys.h"

namespace spate {

std::vector<Feature> features_of(const Schema& schema) {
  using Kind = SchemaColumn::Kind;
  std::vector<Feature> features;
  Feature::Run fields, numbers;
  for (const SchemaColumn& column : schema.columns) {
    if (!column.is_feature()) continue;
    const std::vector<KeySpace> spaces = schema.spaces(column);
    fields = {fields.end, fields.end + std::ssize(spaces)};
    numbers = {numbers.end, numbers.end + std::ssize(column.scales)};
    Feature& feature = features.emplace_back(column.name, fields, numbers);
    feature.missing_if_zero =
        spaces.empty() && (column.kind == Kind::kVector || column.join ||
                           column.presence != SchemaColumn::Presence::kRequired);
    if (spaces.empty()) continue;
    feature.missing_key = input::key_of("", input::space_seed(spaces.back().name));
    feature.has_ids = column.kind == Kind::kId || column.kind == Kind::kInteger;
  }
  return features;
}

}  // namespace spate
