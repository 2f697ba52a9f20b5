// What is left for a run to do, given what --out and the model that it continues already hold.
// Under --resume no row is learnt twice, and no later night is undone.

#pragma once

#include <optional>
#include <variant>

#include "spate/job/setup.h"

namespace spate {

// The input is that of an earlier night, with late or mended rows, and later nights have gone into
// the model in --out. So the run has to continue that model, although it was not told to.
struct ContinueOut {};

// How a run has ended.
using Outcome = std::variant<TrainResult, ContinueOut>;

// Surveys the input, makes the setup's plan and checks the input. Returns nothing if the run is to
// train. Throws InputError if the checkpoint is of another run, and Rejected. `format` is for a run
// that has no checkpoint. It resets a checkpoint whose input has gained rows since.
std::optional<Outcome> prepare_run(Setup& setup, std::optional<ModelReader>& checkpoint,
                                   int format = Description().format);

// Under --resume: the result of the model in --out, with a notice, if that has already learnt the
// input and the run could only repeat it or undo what came after.
std::optional<TrainResult> result_if_learnt(Setup& setup);

// Under --resume: whether the run is an earlier night again, and its model would replace one that
// has learnt later nights.
bool would_undo_later_nights(Setup& setup);

}  // namespace spate
