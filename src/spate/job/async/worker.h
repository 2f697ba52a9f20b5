// A worker of an asynchronous job. Its threads take leases from the first server until the job has
// finished, and then it sees to it that --out holds the model.

#pragma once

#include "spate/job/run/resume.h"

namespace spate {

Outcome train_async(const Settings& settings, Observer& observer, Communicator& ranks);

}  // namespace spate
