#include "spate/io/input/join/side_table.h"

#include <fmt/format.h>

#include <algorithm>
#include <bit>

#include "spate/base/error.h"
#include "spate/base/text.h"
#include "spate/io/input/encode/keys.h"
#include "spate/io/input/events/catalogue.h"
#include "spate/io/input/text/spelling.h"

namespace spate::input {
namespace {

// Saved models depend on these names.
std::string side_tensor_name(size_t join, std::string_view part, std::string_view column = {}) {
  return fmt::format("{}/{}{}{}", join, part, column.empty() ? "" : "/", column);
}

template <class T>
std::vector<T> restored_values(const NamedTensors& saved, const std::string& name, Shape shape) {
  if (shape.size() == 0) return {};
  const auto values = saved_tensor(saved, name, dtype_of<T>(), shape).template host<const T>();
  return {values.begin(), values.end()};
}

SideColumn restored_column(const NamedTensors& saved, const Schema& schema,
                           const SchemaColumn& column) {
  const auto name = [&](std::string_view part) {
    return side_tensor_name(*column.join, part, column.name);
  };
  const int64_t rows = schema.joins[*column.join].rows + 1;
  const int64_t fields = std::ssize(schema.spaces(column));
  SideColumn kept = {
      .numbers = restored_values<float>(saved, name("numbers"), {rows, std::ssize(column.scales)})};
  if (!saved.contains(name("offsets"))) {
    kept.keys = restored_values<uint64_t>(saved, name("keys"), {rows, fields});
    return kept;
  }
  kept.offsets = restored_values<int32_t>(saved, name("offsets"), {rows + 1});
  if (fields != 1 || kept.offsets.front() != 0 ||
      std::ranges::adjacent_find(kept.offsets, std::greater_equal()) != kept.offsets.end())
    throw InputError("the side table's column {} has impossible lists", quote(column.name));
  kept.keys = restored_values<uint64_t>(saved, name("keys"), {kept.offsets.back()});
  kept.weights = restored_values<float>(saved, name("weights"), {kept.offsets.back()});
  return kept;
}

}  // namespace

SideTable::SideTable(std::vector<uint64_t> keys, Columns columns)
    : keys_(std::move(keys)),
      columns_(std::move(columns)),
      slots_(std::bit_ceil(2 * keys_.size() + 1), missing_row()) {
  for (int32_t row = missing_row() - 1; row >= 0; --row) slots_[slot_of(keys_[row])] = row;
}

size_t SideTable::slot_of(uint64_t key) const {
  const size_t mask = slots_.size() - 1;
  size_t slot = key & mask;
  while (slots_[slot] != missing_row() && keys_[slots_[slot]] != key) slot = (slot + 1) & mask;
  return slot;
}

const SideTable& table_of(const Join& join) {
  if (join.table) return *join.table;
  throw InputError("the schema joins a side table by column {}, and does not hold it. Pass --join",
                   quote(join.key));
}

std::vector<uint64_t> join_keys(const Join& join, const Records& records, std::string_view column,
                                Faults& faults) {
  Cells cells;
  records.read_named(column, "to join a side table by", cells);
  const uint64_t seed = space_seed(join.key);
  std::vector<uint64_t> keys(records.rows);
  std::string scratch;
  for (int64_t row = 0; row < records.rows; ++row) {
    keys[row] = key_of(spell_id(cells.single(row), join.spelling, scratch), seed);
    if (cells.of(row).size() <= 1) continue;
    faults.add(row, [&] {
      return fmt::format("column {} has {} values, but the key of a side table is one. Correct it",
                         quote(column), cells.of(row).size());
    });
  }
  return keys;
}

double missing_share_after_join(std::span<const std::unique_ptr<Records>> sample,
                                const Schema& schema, const SchemaColumn& column) {
  const Join& join = schema.joins[*column.join];
  const SideTable& table = table_of(join);
  const SideColumn& kept = table.columns().at(column.name);
  const size_t fields = schema.spaces(column).size();
  const size_t numbers = column.scales.size();
  const auto is_missing = [&](size_t row) {
    if (fields == 0) {
      return std::ranges::all_of(std::span(kept.numbers).subspan(row * numbers, numbers),
                                 [](float number) { return number == 0; });
    }
    const size_t end = kept.offsets.empty() ? (row + 1) * fields : kept.offsets[row + 1];
    return kept.keys[end - 1] == kept.keys.back();
  };

  double rows = 0;
  double missing = 0;
  for (const auto& records : sample) {
    Faults faults = records->faults;
    for (int64_t row = 0; const uint64_t key : join_keys(join, *records, join.key, faults)) {
      if (faults.has(row++)) continue;
      ++rows;
      missing += is_missing(table.row_of(key)) ? 1 : 0;
    }
  }
  return rows > 0 ? missing / rows : 0;
}

NamedTensors save_side_tables(const Schema& schema, Allocator& allocator) {
  NamedTensors saved;
  for (size_t join = 0; join < schema.joins.size(); ++join) {
    const SideTable& table = table_of(schema.joins[join]);
    saved[side_tensor_name(join, "rows")] = Tensor::of(allocator, table.keys());
    const int64_t rows = table.missing_row() + 1;
    for (const auto& column : table.columns()) {
      const SideColumn& kept = column.second;
      const auto add = [&](std::string_view part, const auto& values, bool by_rows) {
        if (values.empty()) return;
        const Tensor flat = Tensor::of(allocator, values);
        saved[side_tensor_name(join, part, column.first)] =
            by_rows ? flat.reshape({rows, flat.size() / rows}) : flat;
      };
      add("keys", kept.keys, kept.offsets.empty());
      add("offsets", kept.offsets, false);
      add("weights", kept.weights, false);
      add("numbers", kept.numbers, true);
    }
  }
  if (schema.events) schema.events->catalogue->save(saved, allocator);
  return saved;
}

void restore_side_tables(const NamedTensors& saved, Schema& schema) {
  for (size_t join = 0; join < schema.joins.size(); ++join) {
    SideTable::Columns columns;
    for (const SchemaColumn& column : schema.columns) {
      if (column.join == join && column.is_feature())
        columns[column.name] = restored_column(saved, schema, column);
    }
    schema.joins[join].table = std::make_shared<SideTable>(
        restored_values<uint64_t>(saved, side_tensor_name(join, "rows"), {schema.joins[join].rows}),
        std::move(columns));
  }
  if (schema.events)
    schema.events->catalogue = std::make_shared<Catalogue>(Catalogue::restore(saved));
}

}  // namespace spate::input
