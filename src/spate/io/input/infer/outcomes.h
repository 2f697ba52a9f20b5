// A sample's targets as yes or no, so that all kinds can be judged alike.

#pragma once

#include <vector>

#include "spate/io/input/encode/labels.h"
#include "spate/io/input/infer/profile.h"

namespace spate::input {

// For each chunk, the regression label in each row, or NaN if it has none.
std::vector<std::vector<double>> regression_labels_in(Sample sample, const std::string& column,
                                                      std::string_view decimal);

// Whether each row's label is positive, or its number in the upper half. A bad row says no.
Outcomes outcomes_of(Sample sample, const Target& target, const Labels& labels,
                     std::string_view decimal);

// Whether chunks differ so much in their outcomes that the input must be sorted by the target.
bool is_sorted_by(const Outcomes& outcomes);

}  // namespace spate::input
