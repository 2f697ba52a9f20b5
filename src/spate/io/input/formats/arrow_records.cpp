#include "spate/io/input/formats/arrow_records.h"

#include <arrow/array/concatenate.h>
#include <arrow/array/util.h>
#include <arrow/memory_pool.h>
#include <arrow/record_batch.h>

#include "spate/base/error.h"
#include "spate/base/text.h"
#include "spate/io/arrow_memory.h"
#include "spate/io/input/formats/arrow_cells.h"

namespace spate::input {

std::shared_ptr<const Header> arrow_header(const std::string& file_name, std::string_view format,
                                           const std::vector<std::string>& names) {
  const auto header = std::make_shared<Header>(file_name, format, Header::Style::kTyped);
  for (const std::string& name : names)
    header->add(name, is_pandas_index(name) ? Hint::kUnnamed : Hint::kNone);
  return header;
}

arrow::ArrayVector arrow_column(const arrow::RecordBatchVector& pieces, int column) {
  arrow::ArrayVector arrays;
  for (const auto& piece : pieces) arrays.push_back(arrow::MakeArray(piece->column_data(column)));
  return arrays;
}

ArrowRecords::ArrowRecords(std::shared_ptr<const Header> columns, arrow::RecordBatchVector pieces,
                           int64_t first_row, Places places)
    : pieces_(std::move(pieces)), first_row_(first_row), places_(std::move(places)) {
  header = std::move(columns);
  for (const auto& piece : pieces_) rows += piece->num_rows();
}

void ArrowRecords::read(size_t column, Cells& cells) const {
  const std::string unreadable = read_arrow_cells(arrays(column), cells);
  if (unreadable.empty()) return;
  throw InputError(
      "{}: column {} holds {}, which Spate cannot read. Flatten it, or leave it out with --ignore",
      header->file_name(), quote(header->names()[column]), unreadable);
}

bool ArrowRecords::can_read(size_t column) const {
  Cells cells;
  return read_arrow_cells(arrays(column), cells).empty();
}

std::string ArrowRecords::where(int64_t row) const {
  return fmt::format("{}, row {}", header->file_name(), first_row_ + row);
}

std::shared_ptr<arrow::Array> ArrowRecords::typed(size_t column) const {
  const arrow::ArrayVector parts = arrays(column);
  if (parts.size() == 1) return parts.front();
  const auto joined = arrow::Concatenate(parts, arrow::system_memory_pool());
  if (joined.ok()) return *joined;
  throw_if_out_of_memory(joined.status());
  throw InputError("{}: cannot join the batches of column {}: {}", header->file_name(),
                   quote(header->names()[column]), joined.status().message());
}

arrow::ArrayVector ArrowRecords::arrays(size_t column) const {
  const int place = places_ ? (*places_)[column] : static_cast<int>(column);
  ensure(place >= 0, "column {} was not asked for", column);
  return arrow_column(pieces_, place);
}

}  // namespace spate::input
