// Tells integer IDs from quantities by their values, for a column whose name does not say.

#pragma once

#include <cstdint>
#include <span>
#include <vector>

namespace spate::input {

// For each target, the outcome of every row of the sample.
using TargetOutcomes = std::span<const std::vector<bool>>;

// `rows` has the row of each value. A quantity that is read as an ID loses more than an ID that is
// read as a quantity, so without evidence the answer is no. The first rule that fits decides:
// 1. Quantities, if most end in 0, or their order predicts a target.
// 2. IDs, if 90% have 8 digits or more.
// 3. IDs, if they are up to 32 codes, of which one is absent or 30 times rarer than one below it
//    and one above.
// 4. IDs, if they are 100 or more, evenly spread or of one length over 5 digits, and the rows of a
//    value tend to share a target.
// 5. Quantities.
bool are_integer_ids(std::span<const double> values, std::span<const int32_t> rows,
                     TargetOutcomes outcomes);

// Whether a column draws its values from those of a column of IDs, as a previous item does from the
// items. It has to share a quarter of its values with that column, which lacks most of their
// neighbours. Both are distinct and ascending.
bool are_among_ids(std::span<const double> values, std::span<const double> ids);

}  // namespace spate::input
