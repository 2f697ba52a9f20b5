// The share of positives among all the rows, for input of which a sample would misjudge it.

#pragma once

#include <optional>
#include <vector>

#include "spate/base/trace.h"
#include "spate/io/input/encode/labels.h"
#include "spate/io/input/infer/label_values.h"
#include "spate/io/input/infer/profile.h"
#include "spate/io/input/read/catalog.h"
#include "spate/io/input/read/chunk_streams.h"

namespace spate::input {

// One for each target. Nothing for a regression target, or where the sample can be trusted.
using CountedRates = std::vector<std::optional<double>>;

// `sample` is of the scan's chunks.
CountedRates count_rates(const Scan& scan, Sample sample, const Schema& schema,
                         const Labels& labels, Tracer* tracer);

// Makes those rates the targets' means, and returns the classes that each label has.
std::vector<Classes> apply_rates(const CountedRates& rates, Sample sample, const Labels& labels,
                                 std::span<Target> targets);

// Among all the labels. It is 1 if all targets are regression targets.
double rarest_class_share(const Schema& schema);

}  // namespace spate::input
