// What the binary formats have in common. A file is a series of groups of rows. Each is a run,
// decoded a chunk at a time, and only in the columns wanted.

#pragma once

#include <arrow/result.h>
#include <arrow/type_fwd.h>

#include <memory>
#include <optional>
#include <vector>

#include "spate/base/function_ref.h"
#include "spate/io/input/formats/format.h"

namespace spate::input {

// One format's way to decode a file. Its methods may throw whatever its library does.
class Decoder {
 public:
  struct GroupSize {
    int64_t rows = 0;
    int64_t bytes = 0;  // once decompressed
  };

  struct Index {
    std::shared_ptr<arrow::Schema> schema;
    std::string footer;                            // bytes that tell how the file is laid out
    std::vector<std::optional<GroupSize>> groups;  // nothing where only decoding can tell
  };

  using Batches = arrow::Result<std::shared_ptr<arrow::RecordBatchReader>>;

  virtual ~Decoder() = default;

  // Once, first.
  virtual arrow::Result<Index> open() = 0;
  // Several groups may be read at once. `fields` are of the schema, ascending.
  virtual Batches read(int group, const std::vector<int>& fields) = 0;
};

using BatchResult = arrow::Result<std::shared_ptr<arrow::RecordBatch>>;

// For a decoder that takes a file's offsets on trust.
BatchResult validated(BatchResult batch);

// Throws if the file is a pipe, or is compressed as a whole.
void require_seekable(const Preview& preview, const Format& format);

std::unique_ptr<Source> open_columnar(const Preview& preview, const Format& format,
                                      std::unique_ptr<Decoder> decoder);

}  // namespace spate::input
