#include "spate/saved/recipe.h"

#include <algorithm>
#include <cmath>

#include "spate/assess/features.h"
#include "spate/io/input/schema.h"

namespace spate {
namespace {

std::vector<int64_t> distinct_by_field(const Schema& schema) {
  constexpr int64_t kAboutAsManyBuckets = 32;
  std::vector<int64_t> distinct;
  for (const Feature& feature : features_of(schema)) {
    const int64_t values = schema.find(feature.name)->distinct;
    distinct.resize(feature.fields.end, std::min(values, kAboutAsManyBuckets));
    if (feature.has_ids) distinct.back() = values;
  }
  return distinct;
}

TowerShape towers_of(const Schema& schema, const Options& options) {
  TowerShape shape = {.item_fields = 0};
  for (const SchemaColumn& column : schema.columns) {
    if (!column.of_item) continue;
    shape.item_fields += std::ssize(schema.spaces(column));
    shape.item_numbers += std::ssize(column.scales);
  }
  shape.blocks = options.blocks.value_or(shape.blocks);
  shape.heads = options.heads.value_or(shape.heads);
  shape.max_history = options.max_history.value_or(shape.max_history);
  shape.temperature = options.temperature.value_or(shape.temperature);
  return shape;
}

Architecture architecture_of(const Schema& schema, const Options& options) {
  std::vector<HistoryFields> histories;
  for (const auto& [list, candidate] : schema.histories()) {
    if (!schema.events) histories.push_back({list, candidate});
  }
  return {.fields = schema.fields(),
          .numbers = schema.numbers(),
          .targets = schema.targets,
          .histories = std::move(histories),
          .dim = options.dim,
          .hidden = {options.hidden, options.layer_norm, options.dropout},
          .wide = options.wide,
          .cross_layers = options.cross_layers,
          .cross_rank = options.cross_rank,
          .experts = options.experts,
          .members = options.members.value_or(1),
          .counts = options.has_counts(),
          .crosses = std::ssize(schema.crosses),
          .distinct = distinct_by_field(schema),
          .vectors = schema.vectors(),
          .ranks = schema.ranks(),
          .towers = schema.events ? std::optional(towers_of(schema, options)) : std::nullopt};
}

TableOptions table_of(const RowLayout& layout, const Schema& schema, const Options& options) {
  TableOptions table = options.table;
  table.dim = layout.table_dim();
  table.wide = layout.wide;
  table.counts = layout.counts;
  if (layout.counts && !schema.targets.front().is_regression())
    table.click_rate = static_cast<float>(schema.targets.front().mean);
  table.seed = options.seed;
  table.rate = options.sparse_lr.value_or(table.rate);
  table.initial_accumulator = 0.3F;
  if (schema.events)
    table.init_scale = 0.1F;  // a row that is normalised turns faster the shorter it is
  table.decay =
      options.sparse_decay.value_or(0) * static_cast<float>(options.batch_size.value_or(0));
  table.id_dropout = options.id_dropout.value_or(0);
  for (const KeySpace& space : schema.spaces()) {
    table.min_count.push_back(std::max<int64_t>(options.min_count, space.per_row ? 2 : 1));
  }
  if (!schema.crosses.empty() && table.min_count.size() <= kCrossSpace)
    table.min_count.resize(kCrossSpace + 1, options.min_count);
  return table;
}

OptimizerOptions optimizer_of(const Options& options) {
  using enum OptimizerOptions::Rule;
  const std::string& rule = options.optimizer;
  const OptimizerOptions usual;
  return {.rule = rule == "adam"       ? kAdam
                  : rule == "nesterov" ? kNesterov
                                       : kMomentum,
          .rate = options.lr.value_or(usual.rate),
          .batch_size = options.batch_size.value_or(usual.batch_size),
          .weight_decay = options.weight_decay.value_or(0)};
}

}  // namespace

Recipe Recipe::of(const Schema& schema, const Options& options) {
  const Model& model = find_model(options.model);
  const Architecture architecture = architecture_of(schema, options);
  if (architecture.towers.has_value() != (model.user_tower != nullptr))
    throw InputError("the model {} does not fit its schema. Train it again.", model.name);
  return {.model = model,
          .architecture = architecture,
          .table = table_of(row_layout_of(model, architecture), schema, options),
          .optimizer = optimizer_of(options),
          .damping = options.damping.value_or(0),
          .annealing = {.share = options.anneal.value_or(0)},
          .seed = static_cast<uint64_t>(options.seed),
          .precision = options.precision,
          // Keeping a share R of the negatives raised the odds of a click by 1 / R.
          .logit_offset = static_cast<float>(std::log(options.negative_rate))};
}

}  // namespace spate
