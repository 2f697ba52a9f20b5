// Learns from a sample which values the targets take, and reads each row's as a yes or a no.

#pragma once

#include <string>
#include <vector>

#include "spate/base/text.h"
#include "spate/io/input/encode/labels.h"
#include "spate/io/input/infer/profile.h"

namespace spate::input {

// Fills in the schema's label values, and the mean and deviation of its targets. `whole` says that
// the sample is all the input.
void infer_targets(Sample sample, bool whole, const InputOptions& options, const Notify& notify,
                   Schema& schema);

// Which labels some rows have.
struct Classes {
  bool positive = false;
  bool negative = false;

  void add(Sample sample, const std::string& column, const Labels& labels);
  bool both() const { return positive && negative; }
};

// For each chunk, the regression label in each row, or NaN if it has none.
std::vector<std::vector<double>> regression_labels_in(Sample sample, const std::string& column,
                                                      std::string_view decimal);

// Whether each row's label is positive, or its number in the upper half. A bad row says no.
Outcomes outcomes_of(Sample sample, const Target& target, const Labels& labels,
                     std::string_view decimal);

// Whether chunks differ so much in their outcomes that the input must be sorted by the target.
bool is_sorted_by(const Outcomes& outcomes);

}  // namespace spate::input
