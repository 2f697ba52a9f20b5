// Tells integer IDs from quantities by their values, for a column whose name does not say.

#pragma once

#include <cstdint>
#include <span>
#include <vector>

namespace spate::input {

// For each target, the outcome of every row of the sample.
using TargetOutcomes = std::span<const std::vector<bool>>;

// `rows` has the row of each value. A quantity that is read as an ID loses more than an ID that is
// read as a quantity, so without evidence the answer is no.
bool are_integer_ids(std::span<const double> values, std::span<const int32_t> rows,
                     TargetOutcomes outcomes);

// Whether a column draws its values from those of a column of IDs, as a previous item does from the
// items. Both are distinct and ascending.
bool are_among_ids(std::span<const double> values, std::span<const double> ids);

}  // namespace spate::input
