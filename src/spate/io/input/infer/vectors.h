// Recognises a column of vectors: lists of floats that have one length.

#pragma once

#include <optional>

#include "spate/io/input/infer/column_sample.h"

namespace spate::input {

// Both give nothing for any other column. This one is for files that store lists of floats as such,
// and makes no text of them.
std::optional<Finding> profile_stored_vectors(Sample sample, const SchemaColumn& column);
std::optional<Finding> profile_written_vectors(const ColumnSample& sample,
                                               const SchemaColumn& column);

}  // namespace spate::input
