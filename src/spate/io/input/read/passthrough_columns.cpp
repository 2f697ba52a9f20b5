#include "spate/io/input/read/passthrough_columns.h"

#include <arrow/array/builder_binary.h>
#include <arrow/memory_pool.h>
#include <arrow/record_batch.h>
#include <fmt/ranges.h>

#include "spate/base/error.h"
#include "spate/base/text.h"
#include "spate/io/arrow_memory.h"

namespace spate::input {
namespace {

void check(const arrow::Status& status) {
  throw_if_out_of_memory(status);
  if (!status.ok()) throw InputError("cannot copy the columns in --keep: {}", status.message());
}

// A list's items are joined by spaces, as they are in the formats that have no other way.
std::shared_ptr<arrow::Array> text_column(const Records& records, const std::string& name,
                                          std::string_view role) {
  Cells cells;
  records.read_named(name, role, cells);
  arrow::StringBuilder builder(arrow::system_memory_pool());
  for (int64_t row = 0; row < records.rows; ++row) {
    check(cells.is_list() ? builder.Append(fmt::format("{}", fmt::join(cells.of(row), " ")))
                          : builder.Append(cells.values[row]));
  }
  std::shared_ptr<arrow::Array> array;
  check(builder.Finish(&array));
  return array;
}

}  // namespace

PassthroughPtr passthrough_columns(const Records& records, std::span<const std::string> names) {
  arrow::FieldVector fields;
  arrow::ArrayVector arrays;
  for (const std::string& name : names) {
    const auto column = records.header->find(name);
    const auto typed = column ? records.typed(*column) : nullptr;
    arrays.push_back(typed ? typed : text_column(records, name, "for --keep"));
    fields.push_back(arrow::field(name, arrays.back()->type()));
  }
  return arrow::RecordBatch::Make(arrow::schema(fields), records.rows, arrays);
}

PassthroughPtr passthrough_texts(const Records& records, std::span<const std::string> names) {
  arrow::FieldVector fields;
  arrow::ArrayVector arrays;
  for (const std::string& name : names) {
    arrays.push_back(text_column(records, name, "for --by, --group or a ranker's groups"));
    fields.push_back(arrow::field(name, arrow::utf8()));
  }
  return arrow::RecordBatch::Make(arrow::schema(fields), records.rows, arrays);
}

void check_same_types(const PassthroughPtr& first, const PassthroughPtr& later) {
  for (int i = 0; i < first->num_columns(); ++i) {
    const arrow::DataType& was = *first->schema()->field(i)->type();
    const arrow::DataType& is = *later->schema()->field(i)->type();
    if (was.Equals(is)) continue;
    throw InputError("column {} in --keep is {} in one file and {} in another. Score them apart",
                     quote(first->column_name(i)), was.ToString(), is.ToString());
  }
}

PassthroughPtr join_passthrough(std::span<const PassthroughRows> pieces) {
  arrow::RecordBatchVector slices;
  for (const PassthroughRows& piece : pieces)
    slices.push_back(piece.from->Slice(piece.first, piece.count));
  if (slices.size() == 1) return slices[0];
  const auto joined = arrow::ConcatenateRecordBatches(slices, arrow::system_memory_pool());
  check(joined.status());
  return *joined;
}

}  // namespace spate::input
