// A worker of an asynchronous job. Its threads take leases from the first server until the job has
// finished, and then it sees to it that --out holds the model.

#pragma once

#include "spate/job/async/model_copier.h"

namespace spate {

// That of the job which the servers are in the middle of, or else the latest. It does not wait for
// them.
int format_to_join(RunContext& run);

// `checkpoint` may be null. It matters only if the servers do not hold the job yet.
TrainResult work(RunContext& run, ModelCopier& copier, const ModelReader* checkpoint);

}  // namespace spate
