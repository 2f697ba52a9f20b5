#include "spate/nn/optimizer.h"

#include <array>
#include <cmath>

namespace spate {

Optimizer::Optimizer(const Compute& compute, Scope& root, const Parameters& weights,
                     const OptimizerOptions& options)
    : compute_(compute), weights_(weights), options_(options), moments_(compute, root) {
  for (const auto& [name, weight] : weights.all()) {
    if (options.rule == OptimizerOptions::Rule::kAdam) {
      moments_.get(name + kMean, weight.shape());
      moments_.get(name + kSquare, weight.shape());
    } else {
      moments_.get(name + kVelocity, weight.shape());
    }
  }
}

double Optimizer::root_bias() const { return std::sqrt(1 - std::pow(kBeta2, steps_)); }

// The noise of a summed gradient grows with the root of its rows. Scaled by that, every batch gives
// Adam the same mean square, and a row counts as it would in a full one.
void Optimizer::expect_short_batches(float share) { root_share_ = std::sqrt(share); }

void Optimizer::begin_step(Scope& /*step*/) {
  ++steps_;
  decays_.clear();
  updates_.clear();
  gradients_.clear();
}

void Optimizer::ready(const std::string& parameter, const Tensor& gradient) {
  const auto moment = [&](const char* suffix) {
    return moments_.all().at(parameter + suffix).values<float>();
  };
  const std::span<float> weights = weights_.all().at(parameter).values<float>();
  gradients_.push_back(gradient);
  const float scale = 1 / static_cast<float>(options_.batch_size);
  if (options_.weight_decay != 0) {
    decays_.emplace_back(kernel::Scale{weights, gradient.values<float>(),
                                       options_.weight_decay / scale, /*accumulate=*/true});
  }

  if (options_.rule != OptimizerOptions::Rule::kAdam) {
    updates_.emplace_back(kernel::Momentum{.gradient = gradient.values<float>(),
                                           .weights = weights,
                                           .velocity = moment(kVelocity),
                                           .scale = scale,
                                           .rate = rate(),
                                           .momentum = kMomentum,
                                           .nesterov = options_.rule == kernel::Rule::kNesterov});
    return;
  }
  const double mean_bias = 1 - std::pow(options_.mean_decay, steps_);
  updates_.emplace_back(
      kernel::Adam{.gradient = gradient.values<float>(),
                   .weights = weights,
                   .mean = moment(kMean),
                   .square = moment(kSquare),
                   .scale = scale / root_share_,
                   .rate = static_cast<float>(rate() * root_bias() / mean_bias) * root_share_,
                   .beta1 = options_.mean_decay,
                   .beta2 = kBeta2,
                   .epsilon = static_cast<float>(kEpsilon * root_bias())});
}

void Optimizer::finish() {
  compute_.kernels.launch_all(decays_);
  compute_.kernels.launch_all(updates_);
  gradients_.clear();
}

NamedTensors Optimizer::save() const {
  NamedTensors saved = moments_.save();
  saved[kSteps] = Tensor::of(compute_.allocator, std::array{steps_});
  return saved;
}

void Optimizer::restore(const NamedTensors& saved) {
  moments_.restore(saved);
  steps_ = saved_tensor(saved, kSteps, DType::kInt64, Shape{1}).host<int64_t>()[0];
}

}  // namespace spate
