#include "spate/io/output/list_rows.h"

#include <arrow/array/array_nested.h>
#include <arrow/array/builder_binary.h>
#include <arrow/array/builder_primitive.h>
#include <arrow/record_batch.h>

#include <algorithm>
#include <charconv>

#include "spate/base/error.h"
#include "spate/io/arrow_memory.h"

namespace spate {
namespace {

using ArrayPtr = std::shared_ptr<arrow::Array>;

int64_t integer_in(std::string_view id) {
  int64_t value = 0;
  std::from_chars(id.data(), id.data() + id.size(), value);
  return value;
}

template <class Builder>
ArrayPtr array_of(const auto& values, auto value_of) {
  Builder builder;
  for (const auto& value : values) need_memory(builder.Append(value_of(value)));
  ArrayPtr array;
  need_memory(builder.Finish(&array));
  return array;
}

ArrayPtr array_of(const IdColumn& column) {
  return column.integers ? array_of<arrow::Int64Builder>(column.ids, integer_in)
                         : array_of<arrow::StringBuilder>(column.ids, std::identity());
}

void write_columns(const std::vector<std::string>& names, const arrow::ArrayVector& columns,
                   RowWriter& file) {
  arrow::FieldVector fields;
  for (const std::string& name : names) {
    if (std::ranges::count(names, name) > 1) {
      throw InputError(
          "the output has a column {} of its own. Rename that of the IDs, and train again.",
          quote(name));
    }
    fields.push_back(arrow::field(name, columns[fields.size()]->type()));
  }
  file.write(*arrow::RecordBatch::Make(arrow::schema(fields), columns.front()->length(), columns));
}

}  // namespace

bool is_plain_integer(std::string_view id) { return fmt::to_string(integer_in(id)) == id; }

void write_lists(const ListRows& rows, RowWriter& file) {
  write_columns({rows.owners.name, rows.items.name, "rank", "score"},
                {array_of(rows.owners), array_of(rows.items),
                 array_of<arrow::Int32Builder>(rows.ranks, std::identity()),
                 array_of<arrow::FloatBuilder>(rows.scores, std::identity())},
                file);
}

void write_vectors(const IdColumn& ids, std::span<const float> vectors, int64_t dim,
                   RowWriter& file) {
  const auto lists = std::make_shared<arrow::FixedSizeListArray>(
      arrow::fixed_size_list(arrow::float32(), static_cast<int32_t>(dim)), std::ssize(ids.ids),
      array_of<arrow::FloatBuilder>(vectors, std::identity()));
  write_columns({ids.name, "vector"}, {array_of(ids), lists}, file);
}

}  // namespace spate
