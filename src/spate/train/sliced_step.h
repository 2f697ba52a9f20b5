// Splits a step among the host's cores.
//
// Each thread takes a slice of the batch's rows forward and backward on a tape of its own, with its
// own kernels and memory. Then the slices' gradients are added up, in their order. So the threads
// meet twice, however many layers there are, and the result does not depend on their timing.
//
// Around those two phases, the pull, any weight decay, the optimiser and the push are each one loop
// that all threads share. Among ranks, the exchange of dense gradients starts only after the sum,
// unless there is just one slice.

#pragma once

#include <cstdint>
#include <memory>
#include <vector>

#include "spate/base/function_ref.h"
#include "spate/base/trace.h"
#include "spate/data/batch.h"
#include "spate/models/model.h"
#include "spate/nn/tape.h"

namespace spate {

// Some rows on their way through the network, with all that a tape needs.
struct TapeRun {
  const Compute& compute;
  Scope& scope;
  const Batch& batch;
  const Tensor& rows;     // of the batch's keys
  int64_t first_row = 0;  // among the step's examples
  Tape::OnReady ready;
};

// The last two are only of training.
struct TapeResults {
  Tensor logits;
  Tensor losses;
  Tensor row_gradients;
};

using RunTape = FunctionRef<TapeResults(const TapeRun&)>;

class SlicedStep {
 public:
  // The kernels of `compute` must have cores().
  SlicedStep(const Compute& compute, const Architecture& architecture, Tracer* tracer);
  ~SlicedStep();

  // Has the effect of run_tape(whole), up to rounding, except that the only values which it names
  // in the scope are the weights' gradients. The batch must have rows.
  TapeResults run(const TapeRun& whole, bool training, RunTape run_tape);

 private:
  struct Worker;

  void add_gradients(int64_t slices, const Tensor& row_gradients);

  Compute compute_;
  const Cores& cores_;
  const Architecture& architecture_;
  Tracer* tracer_;
  std::vector<std::unique_ptr<Worker>> workers_;  // one for each slice
};

// How many slices that many threads cut a batch into.
int64_t count_slices(int64_t rows, int threads);

}  // namespace spate
