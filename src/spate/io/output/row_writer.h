// Writes rows to a file in the format that its name says: .parquet or .pq, .tsv, or CSV for .csv,
// .txt or no extension. Text is compressed if the name goes on with .gz or .zst.
//
// The file appears only when it is complete and on the disk. If it replaces another, it takes that
// one's permissions.

#pragma once

#include <memory>
#include <stop_token>
#include <string>

#include "spate/base/text.h"

namespace arrow {
class RecordBatch;
}

namespace spate {

inline bool is_standard_output(const std::string& path) { return path.empty() || path == "-"; }

class RowWriter {
 public:
  // Throws InputError if the file cannot be made, or its name says another format. Any call that is
  // waiting for a pipe's reader throws Interrupted once a stop is requested.
  RowWriter(const std::string& path, std::stop_token stop, Notify notify = {});
  ~RowWriter();

  // All batches have the same columns, and there is at least one, if only of no rows.
  // These throw IoError.
  void write(const arrow::RecordBatch& rows);
  void finish();

 private:
  struct State;
  std::unique_ptr<State> state_;
};

}  // namespace spate
