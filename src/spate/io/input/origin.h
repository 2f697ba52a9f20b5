// Ties the scores of a batch back to the rows of the input.

#pragma once

#include <memory>
#include <vector>

namespace arrow {
class RecordBatch;
}

namespace spate {

// What Batch::origin holds in batches from Dataset::rows_to_score(), and from labelled_rows() if it
// keeps columns.
struct Origin {
  // One for each input row, in order. The batch has a row for each that is false, so maybe none.
  std::vector<bool> skipped;
  // The columns to keep, a row for each input row; null if there are none. Text is as in the file,
  // and in rows to score Parquet's types are kept. Every batch of a reader has the same Arrow
  // schema.
  std::shared_ptr<arrow::RecordBatch> passthrough;
};

}  // namespace spate
