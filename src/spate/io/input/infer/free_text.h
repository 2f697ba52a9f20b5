// Tells free text, which is best read by its words, from the names of categories.

#pragma once

#include "spate/io/input/infer/column_sample.h"

namespace spate::input {

// For a column of one value a row that would otherwise be read as IDs.
bool is_free_text(const ColumnSample& sample);

}  // namespace spate::input
