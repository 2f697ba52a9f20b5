// Arrow's numbers as the doubles that their text would be read as, without making that text.

#pragma once

#include <arrow/type_fwd.h>

#include <vector>

#include "spate/io/input/records.h"

namespace spate::input {

// Appends the values as Records::read_numbers() gives them. Returns false if they are not all such.
bool append_numbers(const arrow::Array& array, std::vector<double>& numbers);
// Likewise for Records::read_float_lists().
bool append_float_lists(const arrow::Array& array, FloatLists& lists);

}  // namespace spate::input
