// Tells free text, which is best read by its words, from the names of categories.

#pragma once

#include "spate/io/input/infer/column_sample.h"

namespace spate::input {

// For a column of one value a row that would otherwise be read as IDs. Not counting words with
// digits, it is free text if the sample has either:
// - 100 distinct values of 3 words on average, as titles do; or
// - 20 distinct values of 1.8 words, and a tenth of the rows have one that no other has, as queries
//   do.
bool is_free_text(const ColumnSample& sample);

}  // namespace spate::input
