// A training thread's dense update in Downpour (Dean et al., 2012): it sends its gradients off
// without waiting, and takes whichever weights the puller has by the next step.
//
// With n threads in the whole job, a gradient is about 1.7 n updates old. docs/systems.md lists
// what keeps that from harming the model.

#pragma once

#include <memory>
#include <utility>

#include "spate/downpour/dense_puller.h"
#include "spate/downpour/job_progress.h"
#include "spate/downpour/serial_executor.h"
#include "spate/nn/dense_update.h"
#include "spate/nn/parameters.h"

namespace spate {

// Where dense gradients go.
class DenseSink {
 public:
  virtual ~DenseSink() = default;

  // Applies the gradients of all tables, once. Returns how many updates each had had before.
  virtual std::vector<int64_t> push(std::span<const float> all, float rate_scale) = 0;
};

// For one thread. All that it is given must outlive it, and it must outlive the tasks of
// `pushes`.
class AsyncUpdate final : public DenseUpdate {
 public:
  // The thread's number, and that of its device, as the puller knows them.
  struct ThreadId {
    int thread = 0;
    int device = 0;
  };

  AsyncUpdate(const Compute& compute, Parameters& weights, const DenseLayout& layout,
              DensePuller& puller, ThreadId id, DenseSink& sink, SerialExecutor& pushes);

  // Makes the latest snapshot the model's weights, as each step does when it begins.
  void pick_up();
  // Of the pushes since the last call. `pushes` must have been flushed.
  Staleness take_staleness() { return std::exchange(staleness_, {}); }

  void scale_rate(float scale) override { rate_scale_ = scale; }
  void begin_step(Scope& step) override;
  void ready(const std::string& parameter, const Tensor& gradient) override;
  void finish() override;

  // The optimiser is the servers', so there is no state here.
  NamedTensors save() const override { return {}; }
  void restore(const NamedTensors& /*saved*/) override {}

 private:
  Compute compute_;
  Parameters& weights_;
  const DenseLayout& layout_;
  DensePuller& puller_;
  ThreadId id_;
  DenseSink& sink_;
  SerialExecutor& pushes_;

  std::shared_ptr<const DenseSnapshot> snapshot_;
  Tensor gradients_;
  NamedTensors places_;  // within gradients_
  Staleness staleness_;
  float rate_scale_ = 1;
};

}  // namespace spate
