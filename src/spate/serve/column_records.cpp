#include "spate/serve/column_records.h"

#include <algorithm>
#include <limits>
#include <ranges>

#include "spate/base/error.h"
#include "spate/base/text.h"
#include "spate/io/input/encode/lists.h"

namespace spate::serving {
namespace {

int64_t rows_of(const Column& column) {
  return column.offsets.empty() ? std::ssize(column.values) : std::ssize(column.offsets) - 1;
}

void check_lists(const Column& column) {
  const auto offsets = column.offsets;
  if (!offsets.empty() && (offsets.front() != 0 || offsets.back() != std::ssize(column.values) ||
                           !std::ranges::is_sorted(offsets))) {
    throw InputError("the offsets of column {} must rise from 0 to its number of values, {}.",
                     quote(column.name), column.values.size());
  }
  if (!column.weights.empty() &&
      (offsets.empty() || column.weights.size() != column.values.size())) {
    throw InputError("column {} has weights, so it needs offsets, and a weight for each value.",
                     quote(column.name));
  }
}

int64_t count_rows(std::span<const Column> columns) {
  const auto first = std::ranges::find_if(columns, [](const auto& c) { return rows_of(c) != 1; });
  if (first == columns.end()) return 1;
  const int64_t rows = rows_of(*first);
  for (const Column& column : columns) {
    const bool repeated = rows_of(column) == 1;
    if (!repeated && rows_of(column) != rows) {
      throw InputError("column {} has {}, but column {} has {}. Give each as many, or one for all.",
                       quote(column.name), counted(rows_of(column), "row"), quote(first->name),
                       format_count(rows));
    }
    if (std::ssize(column.values) * (repeated ? rows : 1) > std::numeric_limits<int32_t>::max()) {
      throw InputError("column {} has too many values for one call. Give fewer rows at a time.",
                       quote(column.name));
    }
  }
  return rows;
}

}  // namespace

std::shared_ptr<const input::Header> request_header(std::span<const std::string> names,
                                                    const Schema& schema) {
  using enum input::Header::Style;
  auto header =
      std::make_shared<input::Header>("the request", "", schema.events ? kSparse : kTyped);
  for (const std::string& name : names) header->add(name);
  return header;
}

ColumnRecords::ColumnRecords(std::span<const Column> columns, const Schema& schema,
                             std::shared_ptr<const input::Header> usual,
                             std::optional<int64_t> count)
    : columns_(columns) {
  if (columns.empty()) throw InputError("the request has no columns. Give those of the model.");
  std::ranges::for_each(columns, check_lists);
  const auto names = columns | std::views::transform(&Column::name);
  in_order_ = std::ranges::equal(names, usual->names());
  header = in_order_ ? std::move(usual)
                     : request_header(std::ranges::to<std::vector<std::string>>(names), schema);
  for (const SchemaColumn& column : schema.columns) {
    const auto at = column.is_feature() && column.is_list() && !column.join
                        ? header->find(column.name)
                        : std::nullopt;
    if (at && columns[*at].offsets.empty() && input::lacks_separator(column, columns[*at].values)) {
      throw InputError(
          "the model reads column {} as a list, and knows no separator for it. Give its items one "
          "by one, with offsets.",
          quote(column.name));
    }
  }
  rows = count ? *count : count_rows(columns);
  if (schema.decimal == "point") decimal = input::DecimalMark::kPoint;
  if (schema.decimal == "comma") decimal = input::DecimalMark::kComma;
}

void ColumnRecords::read(size_t column, input::Cells& cells) const {
  const Column& given = columns_[column];
  cells.clear();
  if (rows_of(given) == rows) {
    cells.values.assign(given.values.begin(), given.values.end());
    cells.offsets.assign(given.offsets.begin(), given.offsets.end());
    cells.weights.assign(given.weights.begin(), given.weights.end());
  } else if (given.offsets.empty()) {
    cells.values.assign(rows, given.values.front());
  } else {
    cells.offsets.push_back(0);
    for (int64_t row = 0; row < rows; ++row) {
      cells.values.insert(cells.values.end(), given.values.begin(), given.values.end());
      cells.weights.insert(cells.weights.end(), given.weights.begin(), given.weights.end());
      cells.offsets.push_back(static_cast<int32_t>(cells.values.size()));
    }
  }
}

void ColumnRecords::read_named(std::string_view name, std::string_view role,
                               input::Cells& cells) const {
  const size_t next = next_.load(std::memory_order_relaxed);
  if (!in_order_ || next >= columns_.size() || columns_[next].name != name)
    return Records::read_named(name, role, cells);
  next_.store(next + 1, std::memory_order_relaxed);
  read(next, cells);
}

std::string ColumnRecords::where(int64_t row) const {
  return fmt::format("the request, row {}", row + 1);
}

}  // namespace spate::serving
