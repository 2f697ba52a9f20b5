#include "spate/io/input/arrow/records.h"

#include <arrow/array/concatenate.h>
#include <arrow/array/util.h>
#include <arrow/memory_pool.h>
#include <arrow/record_batch.h>

#include <algorithm>

#include "spate/base/error.h"
#include "spate/base/text.h"
#include "spate/io/arrow_memory.h"
#include "spate/io/input/arrow/cells.h"
#include "spate/io/input/arrow/decoding.h"
#include "spate/io/input/arrow/marks.h"
#include "spate/io/input/arrow/numbers.h"
#include "spate/io/input/limits.h"

namespace spate::input {
namespace {

size_t bytes_in(std::span<const std::string_view> values) {
  size_t bytes = 0;
  for (const std::string_view value : values) bytes += value.size();
  return bytes;
}

}  // namespace

ArrowLayout::ArrowLayout(const File& file, std::string_view format, const arrow::Schema& schema,
                         const Reading& reading)
    : columns(flatten_columns(schema.fields())),
      header(file.name, format, Header::Style::kTyped),
      literal(reading.trained.is_literal()),
      decoding_limit(file.frame ? INT64_MAX : input::decoding_limit(file.size)) {
  for (const ArrowColumn& column : columns) header.add(column.name, column.hint);
}

ArrowRecords::ArrowRecords(std::shared_ptr<const ArrowLayout> layout,
                           arrow::RecordBatchVector pieces, int64_t first_row, Fields fields)
    : layout_(std::move(layout)),
      pieces_(std::move(pieces)),
      first_row_(first_row),
      fields_(std::move(fields)) {
  header = {layout_, &layout_->header};
  for (const auto& piece : pieces_) rows += piece->num_rows();
}

void ArrowRecords::read(size_t column, Cells& cells) const {
  read_as(column, layout_->literal, cells);
  const size_t bytes = bytes_in(cells.values);
  if (bytes <= kMaxRowBytes) return;
  for (int64_t row = 0; row < rows; ++row) {
    if (bytes_in(cells.of(row)) <= kMaxRowBytes) continue;
    throw InputError(
        "{}: column {} makes the row longer than the limit of {}. Leave it out with --ignore",
        where(row), quote(header->names()[column]), format_bytes(kMaxRowBytes));
  }
  // A dictionary holds a value once, but every row that has it must hash it.
  if (std::cmp_greater(bytes, layout_->decoding_limit))
    throw_over_decoding_limit(header->file_name(), layout_->decoding_limit);
}

bool ArrowRecords::read_numbers(size_t column, std::vector<double>& numbers) const {
  numbers.clear();
  const auto append = [&](const auto& array) { return append_numbers(*array, numbers); };
  return unreadable(column).empty() && std::ranges::all_of(arrays(column), append);
}

bool ArrowRecords::read_float_lists(size_t column, FloatLists& lists) const {
  const auto append = [&](const auto& array) { return append_float_lists(*array, lists); };
  return std::ranges::all_of(arrays(column), append);
}

void ArrowRecords::read_as(size_t column, bool literal, Cells& cells) const {
  require_readable(column);
  cells.clear();
  constexpr int64_t kBytesPerValue = 32;  // its view, its text and its key
  const size_t most_values = layout_->decoding_limit / kBytesPerValue;
  for (const auto& array : arrays(column)) {
    append_cells(*array, layout_->columns[column].path, literal, cells, most_values);
    if (cells.values.size() > most_values)
      throw_over_decoding_limit(header->file_name(), layout_->decoding_limit);
  }
}

std::string ArrowRecords::where(int64_t row) const {
  return fmt::format("{}, row {}", header->file_name(), first_row_ + row);
}

std::shared_ptr<arrow::Array> ArrowRecords::typed(size_t column) const {
  if (!layout_->columns[column].path.empty()) return nullptr;
  const arrow::ArrayVector parts = arrays(column);
  if (parts.size() == 1) return parts.front();
  const auto joined = arrow::Concatenate(parts, arrow::system_memory_pool());
  if (joined.ok()) return *joined;
  throw_if_out_of_memory(joined.status());
  throw InputError("{}: cannot join the batches of column {}: {}", header->file_name(),
                   quote(header->names()[column]), joined.status().message());
}

// They are made anew, so that no other thread has them: some fill caches as they are read.
arrow::ArrayVector ArrowRecords::arrays(size_t column) const {
  int place = layout_->columns[column].field;
  if (fields_) {
    const auto found = std::ranges::lower_bound(*fields_, place);
    ensure(found != fields_->end() && *found == place, "column {} was not asked for", column);
    place = static_cast<int>(found - fields_->begin());
  }
  arrow::ArrayVector found;
  for (const auto& piece : pieces_) found.push_back(arrow::MakeArray(piece->column_data(place)));
  return found;
}

std::vector<arrow::RecordBatchVector> ChunkCutter::add(const arrow::RecordBatch& batch) {
  std::vector<arrow::RecordBatchVector> chunks;
  for (int64_t first = 0; first < batch.num_rows();) {
    const int64_t count = std::min(kChunkRows - rows_, batch.num_rows() - first);
    pieces_.push_back(batch.Slice(first, count));
    first += count;
    rows_ = (rows_ + count) % kChunkRows;
    if (rows_ == 0) chunks.push_back(std::exchange(pieces_, {}));
  }
  return chunks;
}

std::vector<arrow::RecordBatchVector> ChunkCutter::finish() {
  if (std::exchange(rows_, 0) == 0) return {};
  return {std::exchange(pieces_, {})};
}

Chunk arrow_chunk(const std::shared_ptr<const ArrowLayout>& layout,
                  const arrow::RecordBatchVector& pieces, int64_t first_row,
                  const ArrowRecords::Fields& fields) {
  Chunk chunk;
  for (const auto& piece : pieces) chunk.rows += piece->num_rows();
  chunk.parse = [=] { return std::make_unique<ArrowRecords>(layout, pieces, first_row, fields); };
  chunk.row_hashes = [pieces] {
    std::vector<uint64_t> hashes;
    for (const auto& piece : pieces)
      std::ranges::copy(row_hashes_of(*piece), std::back_inserter(hashes));
    return hashes;
  };
  return chunk;
}

}  // namespace spate::input
