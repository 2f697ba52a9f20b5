#include "spate/io/input/encode/graph_layout.h"

#include <utility>

#include "spate/base/error.h"
#include "spate/base/text.h"
#include "spate/io/input/encode/keys.h"

namespace spate::input {

GraphLayout::GraphLayout(const Schema& schema) : joins(schema.joins), crosses(schema.crosses) {
  using enum SchemaColumn::Kind;
  int64_t all_numbers = 0;
  for (const SchemaColumn& column : schema.columns) {
    if (!column.is_feature()) continue;
    std::vector<Field> own;
    for (const KeySpace& space : schema.spaces(column)) {
      own.push_back({fields++, space.name, space_seed(space.name)});
    }
    const int64_t first = std::exchange(all_numbers, all_numbers + std::ssize(column.scales));
    if (column.join) {
      joined.push_back({&column, own, first});
      continue;
    }
    if (column.kind == kDate || column.kind == kTimestamp) times.push_back({&column, 0, own});
    for (size_t item = 0; item < column.scales.size(); ++item) {
      Value& value = numbers.emplace_back(&column, item);
      value.index = first + static_cast<int64_t>(item);
      if (!own.empty() && !column.may_be_id) value.fields = {own[item]};
    }
    if (column.kind == kId || (column.kind == kInteger && !own.empty())) {
      cells.push_back({&column, own.back()});
    }
    if (column.kind == kId && (column.weighted || !column.weight_separator.empty()))
      weighted = true;
  }
  for (int64_t index = fields; const Join& join : joins)
    cells.push_back({schema.find(join.key), {index++, join.key, space_seed(join.key)}});
}

GraphInputs GraphLayout::inputs_of(const Block& block, GraphInputs inputs) const {
  inputs.rows += std::ssize(block.rows);
  inputs.numbers_per_row = numbers_per_row();
  if (weighted && !inputs.weights) inputs.weights.emplace();
  inputs.numbers.insert(inputs.numbers.end(), block.raw_numbers.begin(), block.raw_numbers.end());

  const auto keys = block.keys.host<const uint64_t>();
  for (int64_t row = 0; row < std::ssize(block.rows); ++row) {
    for (const auto& [column, field] : cells) {
      const uint64_t empty = key_of("", field.seed);  // the graph puts it in
      const auto add = [&](uint64_t key, float weight) {
        if (key == empty) return;
        inputs.keys.push_back(static_cast<int64_t>(key));
        if (weighted) {
          inputs.weights->push_back(weight);
        } else if (weight != 1) {
          throw InputError(
              "column {} has weights, which the model's graph does not take: it was trained "
              "without any. Leave them out.",
              quote(column->name));
        }
      };
      if (field.index >= fields) {
        add(block.join_keys[(field.index - fields) * block.rows.size() + row], 1);
      } else {
        const int64_t cell = row * fields + field.index;
        for (int64_t i = block.first_key(cell); i < block.first_key(cell + 1); ++i)
          add(keys[i], block.key_weights.empty() ? 1 : block.key_weights[i]);
      }
      inputs.offsets.push_back(std::ssize(inputs.keys));
    }
  }
  return inputs;
}

}  // namespace spate::input
