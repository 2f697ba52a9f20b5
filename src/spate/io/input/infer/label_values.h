// Learns from a sample which values the targets take.

#pragma once

#include <string>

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

}  // namespace spate::input
