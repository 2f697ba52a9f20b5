// What is checked and recorded of a model that a run keeps, in any mode.

#pragma once

#include <string>

#include "spate/job/observer.h"
#include "spate/job/run/plan.h"
#include "spate/job/run/runtime.h"

namespace spate {

// No step has scored with the last update, which may have been the one that went wrong. Inputs are
// normalised, so sound weights are many times smaller.
inline constexpr float kLargestWeight = 1e6F;

// A hash of all weights.
std::string digest_of(const NamedTensors& dense, uint64_t table_digest);

// Tells the observer of a pass, and of any doubt about it. Throws InputError if it had no rows.
void report_pass(PassResult pass, const Plan& plan, Observer& observer);

// Fills in the memory that the run has taken. Every rank calls it.
void note_peaks(Runtime& runtime, TrainResult& result);

// What every mode says of --out.
std::string resuming_after(int64_t rows);
std::string checkpoint_left_after(int64_t rows);

}  // namespace spate
