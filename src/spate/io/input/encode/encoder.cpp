#include "spate/io/input/encode/encoder.h"

#include <algorithm>
#include <cmath>
#include <map>
#include <numeric>

#include "spate/base/error.h"
#include "spate/base/text.h"
#include "spate/io/input/encode/keys.h"
#include "spate/io/input/encode/lists.h"

namespace spate::input {

using Kind = SchemaColumn::Kind;

bool is_weight(Number number) {
  return number.state == Number::State::kValue && number.value >= 0 &&
         std::isfinite(static_cast<float>(number.value));
}

Encoder::Encoder(Schema schema, const InputOptions& options, bool labelled, Allocator& allocator)
    : joins_(schema.joins),
      labels_(schema, options),
      date_order_(options.date_order.empty() ? schema.date_order : options.date_order),
      decimal_(schema.decimal),
      allocator_(allocator) {
  if (labelled) {
    targets_ = targets_as_named(schema, options);
    if (targets_.empty() && !schema.events)
      throw InputError("the label is not known. Name its column with --label");
    for (size_t i = 0; i < targets_.size(); ++i) {
      plans_.push_back(
          {.column = {.name = targets_[i].name, .kind = Kind::kLabel},
           .by_flag = !(targets_[i].is_regression() ? options.regress : options.label).empty(),
           .target = i});
    }
    shape_.targets = std::ssize(targets_);
    if (!options.weight.empty()) {
      plans_.push_back(
          {.column = {.name = options.weight, .kind = Kind::kWeight}, .by_flag = true});
    } else if (const SchemaColumn* stored = schema.find(Kind::kWeight)) {
      plans_.push_back({{.name = stored->name, .kind = Kind::kWeight}});
    }
  }

  for (const auto& [list, candidate] : schema.histories()) shape_.histories.push_back(list);
  shape_.crosses = schema.crosses;
  apply_list_flags(options.list, schema);
  for (const SchemaColumn& column : schema.columns) {
    if (column.is_feature()) add_feature(schema, column);
  }
  std::map<uint64_t, uint16_t> first_with_seed;
  for (const Plan& plan : plans_) {
    for (auto field = static_cast<uint16_t>(plan.first_field); const uint64_t seed : plan.seeds) {
      shape_.spaces[field] = first_with_seed.try_emplace(seed, field).first->second;
      ++field;
    }
  }
}

void Encoder::add_feature(const Schema& schema, const SchemaColumn& column) {
  Plan plan{.column = column,
            .first_field = shape_.fields(),
            .first_number = shape_.numbers,
            .first_raw_number = raw_numbers_,
            .times_before = times_};
  for (const KeySpace& space : schema.spaces(column)) plan.seeds.push_back(space_seed(space.name));

  if (column.join) {
    plan.joined = &table_of(joins_[*column.join]).columns().at(column.name);
  } else if (column.kind == Kind::kVector) {
    plan.vector.emplace(column.scales);
  } else {
    constexpr size_t kMostTables = 100;  // each takes 22 KiB
    const bool is_integer = column.kind == Kind::kInteger;
    for (size_t item = 0; item < column.scales.size(); ++item) {
      const size_t keys = plan.seeds.size() / column.scales.size();
      plan.coders.emplace_back(column.scales[item], column.spelling,
                               std::span(plan.seeds).subspan(item * keys, keys),
                               is_integer && keys > 0, is_integer && tables_++ < kMostTables);
    }
    if (column.kind == Kind::kDate || column.kind == Kind::kTimestamp) ++times_;
  }
  if (!column.join) raw_numbers_ += std::ssize(column.scales);
  shape_.spaces.resize(shape_.spaces.size() + plan.seeds.size());
  shape_.numbers += std::ssize(column.scales);
  plans_.push_back(std::move(plan));
}

Block Encoder::encode(const Records& records, Form form) const {
  std::vector<int32_t> rows(records.rows);
  std::ranges::iota(rows, 0);
  return encode(records, std::move(rows), form);
}

Block Encoder::encode_all(const Records& records, Form form) const {
  Block block = encode(records, form);
  if (const Faults& faults = block.faults; faults.count() > 0) {
    throw InputError("{}: {}.", records.where(faults.first()), faults.reason());
  }
  return block;
}

std::vector<std::string> Encoder::columns() const {
  std::vector<std::string> names;
  for (const Plan& plan : plans_) {
    if (!plan.column.join && !plan.column.is_dropped()) names.push_back(plan.column.name);
  }
  for (const Join& join : joins_) {
    if (!std::ranges::contains(names, join.key)) names.push_back(join.key);
  }
  return names;
}

int64_t Encoder::row_bytes() const {
  constexpr int64_t kOverhead = 20;  // its label, its weight, and its places in chunk and window
  int64_t keys = shape_.fields();
  bool ragged = false;
  for (const Plan& plan : plans_) {
    if (plan.column.kind != Kind::kId) continue;
    keys += std::lround(plan.column.mean_length) - 1;
    ragged = ragged || plan.column.is_list() || plan.column.sum;
  }
  return kOverhead + 4 * shape_.numbers + 8 * keys + (ragged ? 4 * (shape_.fields() + keys) : 0);
}

}  // namespace spate::input
