// One of Arrow's typed values as the text that a CSV of it would hold.

#pragma once

#include <arrow/type_fwd.h>

#include <string_view>

#include "spate/io/input/records.h"

namespace spate::input {

// The text is the array's, or is stored in `cells`. If `literal`, as in Schema::is_literal(), a
// duration is a count of its own unit and a UUID is its bytes.
std::string_view text_at(const arrow::Array& array, int64_t i, bool literal, Cells& cells);

}  // namespace spate::input
