// A synchronous run, of one process or of ranks. It wires the seams of the training loop together.

#pragma once

#include "spate/job/run/resume.h"

namespace spate {

Outcome train_sync(const Settings& settings, Observer& observer, Communicator& ranks);

}  // namespace spate
