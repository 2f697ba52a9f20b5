#include "spate/io/input/arrow/cells.h"

#include <arrow/array.h>
#include <arrow/extension_type.h>
#include <arrow/memory_pool.h>
#include <fmt/format.h>

#include <cmath>
#include <numeric>

#include "spate/io/input/arrow/columns.h"
#include "spate/io/input/arrow/text.h"
#include "spate/io/input/limits.h"

namespace spate::input {
namespace {

using ArrayPtr = std::shared_ptr<arrow::Array>;

// A longer vector is mostly one-hot columns, and a field for each place would be slow.
constexpr int64_t kLongestVectorOfNumbers = 64;

ArrayPtr stored_array(const ArrayPtr& array) {
  return array->type_id() == arrow::Type::EXTENSION
             ? static_cast<const arrow::ExtensionArray&>(*array).storage()
             : array;
}

// The field of a null struct is null too.
ArrayPtr field_of(const arrow::Array& structs, int field) {
  auto found = static_cast<const arrow::StructArray&>(structs).GetFlattenedField(
      field, arrow::system_memory_pool());
  if (!found.ok()) throw std::bad_alloc();
  return stored_array(*found);
}

// Of a list that is over the limit, one item more is enough to have its row refused.
template <class Lists>
std::pair<int64_t, int64_t> items_at(const Lists& lists, int64_t row) {
  const int64_t first = lists.value_offset(row);
  const int64_t length = lists.IsNull(row) ? 0 : lists.value_length(row);
  return {first, first + std::min<int64_t>(length, kMaxListLength + 1)};
}

// In JSON a column may hold lists in some rows, and single values in others.
class Appender {
 public:
  Appender(bool literal, size_t most_values, Cells& cells)
      : literal_(literal), most_values_(most_values), cells_(cells) {}

  void append(const arrow::Array& array, std::span<const int> path) {
    switch (array.type_id()) {
      case arrow::Type::LIST:
      case arrow::Type::MAP:
        return append_lists(static_cast<const arrow::ListArray&>(array), path);
      case arrow::Type::LARGE_LIST:
        return append_lists(static_cast<const arrow::LargeListArray&>(array), path);
      case arrow::Type::FIXED_SIZE_LIST:
        return append_lists(static_cast<const arrow::FixedSizeListArray&>(array), path);
      case arrow::Type::EXTENSION:
        return append(*static_cast<const arrow::ExtensionArray&>(array).storage(), path);
      case arrow::Type::STRUCT:
        if (!path.empty()) return append(*field_of(array, path.front()), path.subspan(1));
        return is_spark_vector(*array.type())
                   ? append_vectors(static_cast<const arrow::StructArray&>(array))
                   : append_maps(array);
      default:
        append_empty_cells(array.length(), cells_);
        for (int64_t i = 0; std::string_view& cell : std::span(cells_.values).last(array.length()))
          cell = text(array, i++);
    }
  }

 private:
  std::string_view text(const arrow::Array& array, int64_t i) {
    return text_at(array, i, literal_, cells_);
  }

  // NaN if there is none.
  double number(const arrow::Array& array, int64_t i) {
    const Number found = parse_number(text(array, i), DecimalMark::kPoint);
    return found.state == Number::State::kValue ? found.value : NAN;
  }

  bool has_room() const { return cells_.values.size() <= most_values_; }

  void start_lists() {
    if (cells_.is_list()) return;
    cells_.offsets.resize(cells_.values.size() + 1);
    std::ranges::iota(cells_.offsets, 0);
  }

  void add_weighted(std::string_view id, double weight) {
    cells_.weights.resize(cells_.values.size(), 1);
    cells_.values.push_back(id);
    cells_.weights.push_back(static_cast<float>(weight));
  }

  void end_list() { cells_.offsets.push_back(static_cast<int32_t>(cells_.values.size())); }

  template <class Lists>
  void append_lists(const Lists& lists, std::span<const int> path) {
    start_lists();
    if (lists.length() == 0) return;
    // A chunk may be a small slice of a frame.
    const int64_t start = lists.value_offset(0);
    ArrayPtr items =
        stored_array(lists.values()->Slice(start, lists.value_offset(lists.length()) - start));
    for (const int field : path) items = field_of(*items, field);
    ArrayPtr weights;
    if (items->type_id() == arrow::Type::STRUCT) {
      weights = field_of(*items, 1);
      items = field_of(*items, 0);
    }
    for (int64_t row = 0; row < lists.length() && has_room(); ++row, end_list()) {
      const auto [first, end] = items_at(lists, row);
      for (int64_t i = first - start; i < end - start; ++i) {
        weights ? add_weighted(text(*items, i), number(*weights, i))
                : cells_.values.push_back(text(*items, i));
      }
    }
  }

  // Of a struct whose fields are the keys.
  void append_maps(const arrow::Array& maps) {
    std::vector<std::pair<std::string_view, ArrayPtr>> entries;
    for (int i = 0; const auto& field : maps.type()->fields())
      entries.emplace_back(cells_.store(field->name()), field_of(maps, i++));
    start_lists();
    for (int64_t row = 0; row < maps.length(); ++row, end_list()) {
      for (const auto& [key, weights] : entries) {
        if (!weights->IsNull(row)) add_weighted(key, number(*weights, row));
      }
    }
  }

  // Spark makes each row dense or sparse by itself, so both forms must give the same cells.
  void append_vectors(const arrow::StructArray& vectors) {
    const auto list_named = [&](const char* name) {
      return std::static_pointer_cast<arrow::ListArray>(vectors.GetFieldByName(name));
    };
    const ArrayPtr sizes = vectors.GetFieldByName("size");
    const auto indices = list_named("indices");
    const auto values = list_named("values");
    start_lists();
    for (int64_t row = 0; row < vectors.length() && has_room(); ++row, end_list()) {
      if (vectors.IsNull(row)) continue;
      const bool is_sparse = sizes && indices && !sizes->IsNull(row) && !indices->IsNull(row);
      const auto [first, end] = items_at(*values, row);
      const double size = is_sparse ? number(*sizes, row) : static_cast<double>(end - first);
      const bool as_numbers = size >= 0 && size <= kLongestVectorOfNumbers;
      const size_t start = cells_.values.size();
      if (as_numbers) cells_.values.resize(start + static_cast<size_t>(size), "0.0");
      for (int64_t i = first; i < end; ++i) {
        const double index =
            !is_sparse ? static_cast<double>(i - first)
            : i - first < indices->value_length(row)
                ? number(*indices->values(), indices->value_offset(row) + i - first)
                : NAN;
        if (!(index >= 0 && index < std::trunc(size))) {
          add_weighted(cells_.store(fmt::to_string(index)), NAN);  // which makes the row bad
        } else if (as_numbers) {
          cells_.values[start + static_cast<size_t>(index)] = text(*values->values(), i);
        } else if (const double value = number(*values->values(), i); value != 0) {
          add_weighted(cells_.store(fmt::to_string(index)), value);
        }
      }
    }
  }

  bool literal_;
  size_t most_values_;
  Cells& cells_;
};

}  // namespace

void append_cells(const arrow::Array& array, std::span<const int> path, bool literal, Cells& cells,
                  size_t most_values) {
  Appender(literal, most_values, cells).append(array, path);
  if (!cells.weights.empty()) cells.weights.resize(cells.values.size(), 1);
}

void append_empty_cells(int64_t rows, Cells& cells) {
  for (int64_t row = 0; row < rows && cells.is_list(); ++row)
    cells.offsets.push_back(cells.offsets.back() + 1);
  cells.values.resize(cells.values.size() + rows);
  if (!cells.weights.empty()) cells.weights.resize(cells.values.size(), 1);
}

}  // namespace spate::input
