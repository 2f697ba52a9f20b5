// The hashes of rows that Arrow holds, which add up to their mark. See contents.h.

#pragma once

#include <arrow/type_fwd.h>

#include <cstdint>
#include <vector>

namespace spate::input {

// They go by the columns' names and values, and not by their order, width or encoding. The index
// that pandas saves has no part in them.
std::vector<uint64_t> row_hashes_of(const arrow::RecordBatch& batch);

}  // namespace spate::input
