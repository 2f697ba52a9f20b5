// Raw rows, from anything that predict reads, as the inputs of a model's exported graph.

#pragma once

#include <string>

#include "spate/config/settings.h"
#include "spate/io/input/encode/graph_inputs.h"
#include "spate/job/observer.h"

namespace spate {

// `settings` are of predict. It reads the model's schema, and none of its weights.
GraphInputs encode_rows(const std::string& model, const Settings& settings, Observer& observer);

}  // namespace spate
