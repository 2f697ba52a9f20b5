// What is left for a run to do, given what --out and the model that it continues already hold.
// Under --resume no row is learnt twice, and no later night is undone.

#pragma once

#include <optional>
#include <variant>

#include "spate/job/run/run_context.h"

namespace spate {

// The input is that of an earlier night, with some late rows, and later nights have gone into the
// model in --out. So the run has to continue that model, although it was not told to.
struct ContinueOut {};

// How a run has ended.
using Outcome = std::variant<TrainResult, ContinueOut>;

// Surveys the input, makes the context's plan and checks the input. Returns nothing if the run is
// to train. Throws InputError if the checkpoint is of another run, and Rejected. `format` is for a
// run that has no checkpoint. It resets a checkpoint whose input has gained rows since.
std::optional<Outcome> prepare_run(RunContext& run, std::optional<ModelReader>& checkpoint,
                                   int format = ModelCard().format);

// Under --resume: the result of the model in --out, with a notice, if that has already learnt the
// input and the run could only repeat it or undo what came after.
std::optional<TrainResult> result_if_learnt(const Options& options,
                                            const std::optional<BaseModel>& base, Dataset& data,
                                            Observer& observer);

// Under --resume: says so if the run's model would replace one that has learnt nights which the
// input lacks. Otherwise "".
std::string nights_at_stake(const Options& options, const std::optional<BaseModel>& base,
                            Dataset& data);

}  // namespace spate
