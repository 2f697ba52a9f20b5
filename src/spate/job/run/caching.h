// How much parsed input a run keeps for its later passes.

#pragma once

#include <memory>

#include "spate/config/options.h"
#include "spate/io/input/dataset.h"
#include "spate/job/run/plan.h"

namespace spate {

// Null if the run is to keep none. A row takes about 8 bytes, 8 more for each ID, and 12 or 20 for
// each number, or 4 with --numbers plain. The cache counts towards neither --pool-limit nor
// --max-table-memory.
std::shared_ptr<InputCache> make_input_cache(const Options& options, const Plan& plan,
                                             int ranks_on_machine);

}  // namespace spate
