// The share of positives among all the rows, for input of which a sample would misjudge it.

#pragma once

#include <string>

#include "spate/io/input/encode/labels.h"
#include "spate/io/input/infer/profile.h"
#include "spate/io/input/read/scan.h"

namespace spate::input {

// A sample is of whole chunks, so it says little where a class has files or stretches to itself.
bool misjudges_rate(Sample sample, const Target& label, const Labels& labels);

double count_rate(const Scan& scan, const Target& label, const Labels& labels);

}  // namespace spate::input
