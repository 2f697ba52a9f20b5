#include "spate/objectives/objective.h"

#include <array>
#include <ranges>
#include <vector>

#include "spate/base/error.h"
#include "spate/base/text.h"
#include "spate/nn/group_ops.h"
#include "spate/nn/ops.h"

namespace spate {

std::span<const Objective* const> objectives() {
  static constexpr std::array kAll = {&kLogistic, &kSquaredError};
  return kAll;
}

const Objective& find_objective(std::string_view name) {
  for (const Objective* objective : objectives()) {
    if (objective->name == name) return *objective;
  }
  throw InputError("there is no objective {}.", quote(name));
}

Var multi_task_loss(std::span<const Target> targets, Var outputs, const Tensor& labels,
                    const Tensor& weights, float damping) {
  const auto alike = [](const Target& a, const Target& b) { return a.objective == b.objective; };
  std::vector<Var> losses;
  for (const auto run : targets | std::views::chunk_by(alike)) {
    const auto loss = run.front().objective->loss;
    if (run.size() == targets.size()) return loss(outputs, labels, weights, damping);
    const auto own = [&](Var all) {
      return slice(all, run.begin() - targets.begin(), std::ssize(run));
    };
    const Tensor all_labels = labels.reshape(outputs.tensor().shape());
    losses.push_back(
        loss(own(outputs), own(outputs.tape().constant(all_labels)).tensor(), weights, damping));
  }
  return join(losses);
}

Var ranking_loss(const Target& target, Var outputs, const Tensor& labels, const Tensor& weights,
                 const Tensor& places) {
  constexpr float kRowsWorth = 10;  // a group counts as the pointwise loss of that many
  const kernel::Grading grading =
      target.is_regression() ? kernel::Grading{kernel::Pointwise::kSquared,
                                               static_cast<float>(-target.mean / target.deviation)}
                             : kernel::Grading{kernel::Pointwise::kLogistic};
  return kRowsWorth * listwise_loss(grading, outputs, labels, weights, places);
}

}  // namespace spate
