// The mark of rows that Arrow holds. See contents.h.

#pragma once

#include <arrow/type_fwd.h>

#include <cstdint>

namespace spate::input {

// It goes by the columns' names and values, and not by their order, width or encoding. The index
// that pandas saves has no part in it.
uint64_t mark_of(const arrow::RecordBatch& batch);

}  // namespace spate::input
