// How much parsed input a run keeps for its later passes.

#pragma once

#include <memory>

#include "spate/config/options.h"
#include "spate/io/input/dataset.h"
#include "spate/job/run/plan.h"

namespace spate {

// Null if the run is to keep none.
std::shared_ptr<InputCache> make_input_cache(const Options& options, const Plan& plan,
                                             int ranks_on_machine);

}  // namespace spate
