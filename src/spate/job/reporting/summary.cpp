#include "spate/job/reporting/summary.h"

#include <ranges>

#include "spate/base/text.h"

namespace spate {

ModelSummary summarise(const ModelReader& model, const std::string& folder, Allocator& allocator) {
  ModelCard card = ModelCard::described_by(model, folder);
  ModelSummary summary = {.schema = std::move(card.schema),
                          .options = std::move(card.options),
                          .training = std::move(card.result),
                          .base = std::move(card.inputs.base),
                          .previous = model.previous()};
  const TableUsage& usage = model.table_usage();
  for (const auto& [index, space] : std::views::enumerate(summary.schema.spaces())) {
    if (std::ranges::contains(summary.fields, space.name, &ModelSummary::Field::name)) continue;
    summary.fields.push_back({space.name, usage.rows_in(index), usage.bytes_in(index)});
  }
  if (!summary.schema.crosses.empty())
    summary.fields.push_back(
        {"(crosses)", usage.rows_in(kCrossSpace), usage.bytes_in(kCrossSpace)});
  for (const auto& [name, weight] : model.dense(allocator)) summary.dense_weights += weight.size();
  for (const ModelFile& file : model.files()) summary.bytes_on_disk += file.bytes;
  return summary;
}

report::ModelFacts facts_of(const ModelSummary& summary) {
  const TrainResult& training = summary.training;
  report::ModelFacts facts = {.name = training.model,
                              .summary = fmt::format("{} · {} · digest {}", shape_of(summary),
                                                     work_of(training), training.kept.digest),
                              .recommends = summary.schema.events.has_value(),
                              .options = summary.options.in_effect()};
  if (!summary.base.empty()) facts.options.emplace_back("--init-from", "digest " + summary.base);
  for (const Join& join : summary.schema.joins) {
    facts.options.emplace_back(
        "--join", fmt::format("{} by {}", counted(join.rows, "row"), printable(join.key)));
  }
  for (const auto& [name, rows, bytes] : summary.fields)
    facts.tables.push_back({name, bytes, rows});
  return facts;
}

std::vector<std::string> feature_names(const Schema& schema) {
  std::vector<std::string> names;
  for (const SchemaColumn& column : schema.columns) {
    if (column.is_feature()) names.push_back(column.name);
  }
  return names;
}

}  // namespace spate
