// For a column of yes and no. An output is a logit, and a score is the probability of yes.

#include <algorithm>
#include <cmath>

#include "spate/nn/ops.h"
#include "spate/objectives/metrics.h"
#include "spate/objectives/objective.h"

namespace spate {

constexpr Objective kLogistic = {
    .name = "logistic",
    .prior =
        [](const Target& target) {
          const double rate = std::clamp(target.mean, 1e-4, 1 - 1e-4);
          return std::log(rate / (1 - rate));
        },
    .score = [](const Target&, double output) { return 1 / (1 + std::exp(-output)); },
    .onnx_score = "{0} = Sigmoid(raw)",
    .loss =
        [](Var outputs, const Tensor& labels, const Tensor& weights, float damping) {
          return pointwise_loss(kernel::Pointwise::kLogistic, outputs, labels, weights, damping);
        },
    .row_loss = kernel::log_loss<double>,
    .measure =
        [](const Target& target, float output, float label, double weight, MetricSums& sums) {
          sums.log_loss += weight * kernel::log_loss<double>(output, label);
          sums.auc.add(target.score(output), label > 0, weight);
        },
};

}  // namespace spate
