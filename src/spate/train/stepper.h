// Takes each batch of a pass through the model: pull, forward and, in training, backward and push.
//
// On an accelerator it reports a step only after it has queued later ones, so the device never
// waits for a metric. If the rows learn there too, nothing that the host does depends on a step's
// result, and it runs ahead as far as the scope monitor lets it. On the CPU it splits each step
// among the cores.

#pragma once

#include <functional>
#include <memory>
#include <optional>
#include <stop_token>
#include <string>
#include <vector>

#include "spate/data/reader.h"
#include "spate/models/network.h"
#include "spate/nn/dense_update.h"
#include "spate/scope/scope_monitor.h"
#include "spate/train/annealing.h"
#include "spate/train/device_embeddings.h"
#include "spate/train/group.h"
#include "spate/train/sliced_step.h"

namespace spate {

struct StepperOptions {
  // Of training. Scoring is always in fp32, so that a row's score does not depend on the processor.
  Precision precision = Precision::kFp32;
  // Added to the logits that are reported, not to those that are trained. It is for a model
  // of one label.
  float logit_offset = 0;
  float common_error_damping = 0;  // see pointwise_loss()
  uint64_t seed = 0;               // of dropout
  Annealing annealing;
  MonitorOptions scopes;
  // For the rows of a local table on an accelerator; see DeviceTable. With 0, they stay on the
  // host.
  size_t device_table_bytes = SIZE_MAX;
  TaskPool* pool = nullptr;  // for the host's work beside the steps
  std::stop_token stop;
};

// The named values of a finished step, for someone who watches training.
class StepScope {
 public:
  // `replay` puts those values that the scope lacks in another, when one is first wanted.
  // A sliced step is run again in one piece for that, so it keeps nothing for a fetch that may not
  // come, and a watcher cannot change the result.
  StepScope(const Scope& scope, const Compute& compute, std::function<void(Scope&)> replay)
      : scope_(scope), compute_(compute), replay_(std::move(replay)) {}

  std::vector<std::string> names() const;
  // A copy on the host. Weights are as the step's update left them, and all else is from before it.
  // Throws InputError if there is no such value.
  Tensor fetch(const std::string& name) const;

 private:
  const Tensor* find(const std::string& name) const;
  const Scope& layers() const;

  const Scope& scope_;
  const Compute& compute_;
  mutable std::function<void(Scope&)> replay_;
  mutable Scope layers_;
};

// A finished step. Later ones may be running.
struct Step {
  const Batch& batch;
  int64_t all_rows;                  // with those of the other processes
  Outcomes outcomes;                 // from before the step's update
  std::span<const float> losses;     // of each row and target, weighted; only in training
  const StepScope* scope = nullptr;  // only after Stepper::show_scopes()
  std::span<const float> rows;       // of the batch's keys; only after Stepper::show_inputs()

  // Sums over this process's rows.
  double loss() const;
  double weight() const;
};

class Stepper {
 public:
  using OnStep = FunctionRef<void(const Step&)>;
  static constexpr int64_t kEveryStep = INT64_MAX;

  // What these refer to must outlive it. The first is for a table that the host reads.
  Stepper(Network& network, Embeddings& table, Group& group, StepperOptions options = {},
          Tracer* tracer = nullptr);
  Stepper(Network& network, std::unique_ptr<DeviceEmbeddings> embeddings, Group& group,
          StepperOptions options = {}, Tracer* tracer = nullptr);

  // Each runs until the reader, which has been started, has no more batches. The batches' inputs
  // are on the device or in pinned memory. They throw Diverged at a value that is not finite, and
  // Interrupted when asked to stop. On return, on Interrupted and on any reader's Unavailable the
  // model is whole, and may be saved.
  //
  // train() also returns, with true, after `most_steps`.
  bool train(Reader& reader, DenseUpdate& update, int64_t first_step, int64_t most_steps,
             OnStep on_step);
  void score(Reader& reader, OnStep on_step);

  // Has each training step reported with its scope. The next step would replace that scope and move
  // the weights, so it is not queued until then. The result is the same.
  void show_scopes() { shows_scopes_ = true; }
  // Has each scoring step reported with its rows, and with its batch's inputs on the host.
  void show_inputs() { shows_inputs_ = true; }

  // Has training add one of these to each target's outputs for the rows of Batch::latest, before
  // the loss. So the model need not learn what they explain.
  void set_offsets(std::vector<float> offsets) { offsets_ = std::move(offsets); }

  TaskPool* pool() const { return options_.pool; }
  Tracer* tracer() const { return tracer_; }

  void set_annealing(Annealing annealing) { options_.annealing = annealing; }

 private:
  class Pass;

  Network& network_;
  std::unique_ptr<DeviceEmbeddings> embeddings_;
  std::unique_ptr<DeviceEmbeddings> device_table_;  // if there is one, training uses it instead
  Group& group_;
  StepperOptions options_;
  Tracer* tracer_;
  ScopeMonitor monitor_;
  std::optional<SlicedStep> sliced_;  // on the CPU
  bool shows_scopes_ = false;
  bool shows_inputs_ = false;
  std::vector<float> offsets_;
};

}  // namespace spate
