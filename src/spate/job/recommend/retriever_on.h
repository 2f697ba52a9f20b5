// A retriever whose towers run on a job's device.

#pragma once

#include "spate/job/run/runtime.h"
#include "spate/retrieval/retriever.h"

namespace spate {

// The stepper and the runtime must outlive it.
inline Retriever retriever_on(Stepper& stepper, const Schema& schema, const Recipe& recipe,
                              Runtime& runtime, std::stop_token stop) {
  const auto forward = [&](Reader& batches, Retriever::OnOutputs on_outputs) {
    const auto reader = runtime.buffer(batches);
    reader->start({});
    stepper.score(*reader, [&](const Step& step) { on_outputs(step.batch, step.outcomes.logits); });
  };
  return {schema,         recipe.architecture, forward,         runtime.allocator(),
          runtime.pool(), std::move(stop),     runtime.tracer()};
}

}  // namespace spate
