// What a model predicts, and how that is learnt: the loss, the scores, the metrics and the end of
// an exported graph.

#pragma once

#include <span>
#include <string>
#include <string_view>

namespace spate {

class Tensor;
class Var;
struct MetricSums;
struct Target;

// An output is what the network gives for a row and a target. A label is that row's value of the
// target, as a batch holds it.
struct Objective {
  std::string_view name;
  // Its column holds any number, and labels are in deviations from the mean. Otherwise the column
  // says yes or no, and labels are 1 or 0.
  bool regression = false;

  // The best output of a model that knows nothing else.
  double (*prior)(const Target& target) = nullptr;
  // What users are given for an output.
  double (*score)(const Target& target, double output) = nullptr;
  // The same as ONNX nodes, which make `{0}` from the doubles `raw`, `target_means` and
  // `target_deviations`.
  std::string_view onnx_score;

  // Of each output, for training. See pointwise_loss() for the arguments.
  Var (*loss)(Var outputs, const Tensor& labels, const Tensor& weights, float damping) = nullptr;
  // The same of one output, on the host and unweighted.
  double (*row_loss)(double output, double label) = nullptr;
  // Adds a row to those sums that its metrics come from.
  void (*measure)(const Target& target, float output, float label, double weight,
                  MetricSums& sums) = nullptr;
};

extern const Objective kLogistic;
extern const Objective kSquaredError;

std::span<const Objective* const> objectives();
// Throws InputError if there is none of that name.
const Objective& find_objective(std::string_view name);

// One column that a model predicts.
struct Target {
  std::string name;
  const Objective* objective = &kLogistic;
  double mean = 0.5;  // of a column of yes and no, the share of yes
  double deviation = 1;

  bool is_regression() const { return objective->regression; }
  float prior() const { return static_cast<float>(objective->prior(*this)); }
  // Metrics and predictions both use it, so they agree.
  float score(double output) const { return static_cast<float>(objective->score(*this, output)); }
  // A label in the column's own unit.
  double value(float label) const { return is_regression() ? mean + deviation * label : label; }
  // How many rows of the real traffic a row stands for, if each negative one stands for that many.
  double stands_for(float label, double negative_weight) const {
    return !is_regression() && label == 0 ? negative_weight : 1;
  }

  friend bool operator==(const Target&, const Target&) = default;
};

// The loss of each of the outputs, [rows, targets], under its target's objective.
Var multi_task_loss(std::span<const Target> targets, Var outputs, const Tensor& labels,
                    const Tensor& weights, float damping);

// For one target whose rows are ranked within groups: what is added to that. `places` is as in
// BatchInputs.
Var ranking_loss(const Target& target, Var outputs, const Tensor& labels, const Tensor& weights,
                 const Tensor& places);

}  // namespace spate
