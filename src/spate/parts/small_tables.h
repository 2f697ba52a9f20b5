// Scores a table that is in memory with a model that is, in less time than a job takes to start.

#pragma once

#include <optional>

#include "spate/job/commands.h"
#include "spate/serve/served_model.h"

namespace spate {

// The settings name one frame as their data. Nothing if predict_in_memory() is the better choice:
// the table is large enough for its threads to pay, or has a fault, which that tells in its own
// words.
std::optional<Scores> score_small_table(const serving::ServedModel& model, const Settings& settings,
                                        const Notify& notify);

}  // namespace spate
