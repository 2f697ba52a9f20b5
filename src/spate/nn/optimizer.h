// The update of dense weights within one process.

#pragma once

#include <vector>

#include "spate/nn/dense_update.h"
#include "spate/nn/parameters.h"

namespace spate {

struct OptimizerOptions {
  using Rule = kernel::Rule;

  Rule rule = Rule::kAdam;
  float rate = 1e-3F;
  // Gradients are divided by this even when a batch is short, so that all rows count the same.
  int64_t batch_size = 1;
  float weight_decay = 0;   // times a weight, added to its gradient
  float mean_decay = 0.9F;  // Adam's first beta
};

class Optimizer final : public DenseUpdate {
 public:
  static constexpr float kMomentum = 0.9F;
  static constexpr float kBeta2 = 0.999F;
  static constexpr float kEpsilon = 1e-8F;
  // A moment is named by its weight and one of these.
  static constexpr const char* kMean = "@mean";
  static constexpr const char* kSquare = "@square";
  static constexpr const char* kVelocity = "@velocity";
  static constexpr const char* kSteps = "optimizer/steps";

  // Updates the weights that `weights` has by now. Its own state lives in `root` beside them.
  Optimizer(const Compute& compute, Scope& root, const Parameters& weights,
            const OptimizerOptions& options);

  const Compute& compute() const { return compute_; }
  const OptimizerOptions& options() const { return options_; }
  const Parameters& weights() const { return weights_; }
  const Parameters& moments() const { return moments_; }
  int64_t steps() const { return steps_; }
  // In this step, the root of Adam's mean square is too small by this factor.
  double root_bias() const;

  // As it is scaled now.
  float rate() const { return options_.rate * rate_scale_; }

  void scale_rate(float scale) override { rate_scale_ = scale; }
  // For a long run of batches with only this share of their rows. Adam would take their small
  // gradients for the usual size, and make a full step for each.
  void expect_short_batches(float share);
  void begin_step(Scope& step) override;
  void ready(const std::string& parameter, const Tensor& gradient) override;
  void finish() override;

  NamedTensors save() const override;
  void restore(const NamedTensors& saved) override;

 private:
  Compute compute_;
  const Parameters& weights_;
  OptimizerOptions options_;
  Parameters moments_;
  int64_t steps_ = 0;
  float rate_scale_ = 1;
  float root_share_ = 1;  // of the rows that a batch has
  // For finish(), which launches each lot at once.
  std::vector<Kernel> decays_, updates_;
  std::vector<Tensor> gradients_;
};

}  // namespace spate
