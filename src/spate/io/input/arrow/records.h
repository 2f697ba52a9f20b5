// A chunk whose columns are Arrow's arrays, as a binary file and a frame in memory give them.

#pragma once

#include <arrow/type_fwd.h>

#include <memory>
#include <string>
#include <vector>

#include "spate/io/input/arrow/columns.h"
#include "spate/io/input/source.h"

namespace spate::input {

// What all the chunks of a file have in common.
struct ArrowLayout {
  ArrowLayout(const File& file, std::string_view format, const arrow::Schema& schema,
              const Reading& reading);

  std::vector<ArrowColumn> columns;
  Header header;  // of those
  bool literal;   // as Schema::is_literal()
  int64_t decoding_limit;
};

class ArrowRecords final : public Records {
 public:
  // The fields of the file's schema that the pieces have, ascending.
  using Fields = std::shared_ptr<const std::vector<int>>;

  // The rows are those of the pieces, in order. Without `fields`, they have every one.
  ArrowRecords(std::shared_ptr<const ArrowLayout> layout, arrow::RecordBatchVector pieces,
               int64_t first_row, Fields fields = nullptr);

  // Throws if a row, or the whole column, is over its limit.
  void read(size_t column, Cells& cells) const override;
  bool read_numbers(size_t column, std::vector<double>& numbers) const override;
  bool read_float_lists(size_t column, FloatLists& lists) const override;
  std::string unreadable(size_t column) const override {
    return layout_->columns[column].unreadable;
  }
  std::string where(int64_t row) const override;
  std::shared_ptr<arrow::Array> typed(size_t column) const override;

  // As read(), but with no limit on its text, and `literal` or not whatever the layout.
  void read_as(size_t column, bool literal, Cells& cells) const;

 private:
  arrow::ArrayVector arrays(size_t column) const;

  std::shared_ptr<const ArrowLayout> layout_;
  arrow::RecordBatchVector pieces_;
  int64_t first_row_;
  Fields fields_;
};

// Cuts batches of any size into the chunks that a CSV of the same rows has.
class ChunkCutter {
 public:
  // Returns the chunks that the batch completes, each in one or more slices.
  std::vector<arrow::RecordBatchVector> add(const arrow::RecordBatch& batch);
  // The last, short one, if there is one.
  std::vector<arrow::RecordBatchVector> finish();

 private:
  arrow::RecordBatchVector pieces_;
  int64_t rows_ = 0;
};

// A chunk of ArrowRecords, with its rows and its hashes.
Chunk arrow_chunk(const std::shared_ptr<const ArrowLayout>& layout,
                  const arrow::RecordBatchVector& pieces, int64_t first_row,
                  const ArrowRecords::Fields& fields = nullptr);

}  // namespace spate::input
