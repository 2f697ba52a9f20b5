// A run that follows a stream, and publishes as it goes.

#pragma once

#include "spate/config/settings.h"
#include "spate/job/observer.h"
#include "spate/saved/train_result.h"

namespace spate {

bool is_live(const Options& options);

// It returns only at the end of a pipe. When it is asked to stop, it publishes and throws
// Interrupted.
TrainResult train_live(const Settings& settings, Observer& observer, Communicator& ranks);

}  // namespace spate
