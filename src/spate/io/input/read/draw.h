// Draws the random share of the rows that is held out.

#pragma once

#include <cstdint>

#include "spate/io/input/encode/encoder.h"
#include "spate/io/input/read/hold_out.h"
#include "spate/io/input/read/scan.h"

namespace spate::input {

// By a hash of each row's number. In a large input they come from every few chunks only, so that
// validating does not parse it all.
RowSet draw_by_number(const Catalog& catalog, uint64_t seed);

// The same, but every copy of a row falls on the same side, or the model would be measured on rows
// that it has learnt by heart. Rows are copies if `encoder` gives them the same features.
RowSet draw_by_content(const Scan& scan, const Encoder& encoder, uint64_t seed);

// Whether more than a few rows in a hundred are such copies.
bool has_copies(const Scan& scan, const Encoder& encoder);

// Without the columns in which the copies of a row may differ: its time, and an ID of its own.
Schema without_row_names(Schema schema);

}  // namespace spate::input
