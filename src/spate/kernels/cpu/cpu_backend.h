// The tuned CPU path: oneDNN for matrix products and Highway for the rest, both chosen for the
// processor at run time. A kernel has finished when launch() returns.

#pragma once

#include <memory>

#include "spate/kernels/backend.h"

namespace spate {

std::unique_ptr<Backend> open_cpu(const BackendOptions& options = {});

}  // namespace spate
