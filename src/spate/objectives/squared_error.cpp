// For a column of numbers. An output is in deviations from the mean, and a score in the column's
// own unit.

#include "spate/nn/ops.h"
#include "spate/objectives/metrics.h"
#include "spate/objectives/objective.h"

namespace spate {

constexpr Objective kSquaredError = {
    .name = "squared_error",
    .regression = true,
    .prior = [](const Target&) { return 0.0; },
    .score = [](const Target& target,
                double output) { return target.mean + target.deviation * output; },
    .onnx_score = R"({0}_from_mean = Mul(raw, target_deviations)
                     {0} = Add({0}_from_mean, target_means))",
    .loss =
        [](Var outputs, const Tensor& labels, const Tensor& weights, float damping) {
          return pointwise_loss(kernel::Pointwise::kSquared, outputs, labels, weights, damping);
        },
    .row_loss = [](double output, double label) { return (output - label) * (output - label) / 2; },
    .measure =
        [](const Target& target, float output, float label, double weight, MetricSums& sums) {
          const double shift = target.deviation * label;
          const double error = target.deviation * output - shift;
          sums.regression_weight += weight;
          sums.squared_errors += weight * error * error;
          sums.shifts += weight * shift;
          sums.squared_shifts += weight * shift * shift;
        },
};

}  // namespace spate
