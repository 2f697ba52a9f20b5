// Arrow's columns as cells.

#pragma once

#include <arrow/type_fwd.h>

#include <cstdint>
#include <span>

#include "spate/io/input/records.h"

namespace spate::input {

// Adds the rows of an array to the cells, which then refer to it. `path` is that of an ArrowColumn
// that can be read. A list of pairs, such as a map, gives IDs and their weights. Lists stop at
// the row that takes the cells past `most_values`.
void append_cells(const arrow::Array& array, std::span<const int> path, bool literal, Cells& cells,
                  size_t most_values = SIZE_MAX);

void append_empty_cells(int64_t rows, Cells& cells);

}  // namespace spate::input
