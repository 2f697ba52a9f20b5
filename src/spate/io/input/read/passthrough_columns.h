// The columns that are copied from the input to go beside the scores.

#pragma once

#include <cstdint>
#include <memory>
#include <span>
#include <string>

#include "spate/data/batch.h"
#include "spate/io/input/records.h"

namespace spate::input {

using PassthroughPtr = std::shared_ptr<arrow::RecordBatch>;

PassthroughPtr passthrough_columns(const Records& records, std::span<const std::string> names);
// The same with every column as text, for measuring by.
PassthroughPtr passthrough_texts(const Records& records, std::span<const std::string> names);

// Throws unless the columns have the types that they had in the first chunk.
void check_same_types(const PassthroughPtr& first, const PassthroughPtr& later);

struct PassthroughRows {
  PassthroughPtr from;
  int64_t first = 0;
  int64_t count = 0;
};

PassthroughPtr join_passthrough(std::span<const PassthroughRows> pieces);

}  // namespace spate::input
