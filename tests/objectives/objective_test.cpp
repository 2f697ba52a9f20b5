// The contract of an objective: its loss, its scores and its metrics tell of one thing.

#include "spate/objectives/objective.h"

#include <gmock/gmock.h>

#include <array>
#include <vector>

#include "spate/nn/ops.h"
#include "spate/objectives/metrics.h"
#include "tests/device/devices.h"

namespace spate::test {
namespace {

struct Losses {
  std::vector<float> values;
  std::vector<float> gradients;
};

Losses losses_of(std::span<const Target> targets, const std::vector<float>& outputs,
                 const std::vector<float>& labels, const std::vector<float>& weights) {
  Rig rig(open_cpu({}));
  const Compute compute = {rig.device(), rig.allocator(), rig.compute(), rig.kernels()};
  Scope root;
  Parameters parameters(compute, root);
  Scope step(&root);
  Tape tape(compute, step, parameters, Precision::kFp32);
  const Var x = tape.input(rig.upload(outputs).reshape({std::ssize(weights), std::ssize(targets)}));
  const Var loss = multi_task_loss(targets, x, rig.upload(labels), rig.upload(weights), 0);
  tape.backward(loss, [](const std::string&, const Tensor&) {});
  return {rig.download(loss.tensor()), rig.download(tape.gradient(x))};
}

class ObjectiveTest : public testing::TestWithParam<const Objective*> {
 protected:
  const Objective& objective = *GetParam();
  const Target target = {.objective = GetParam(), .mean = 0.25, .deviation = 3};
};

TEST_P(ObjectiveTest, IsFoundByItsName) { EXPECT_EQ(&find_objective(objective.name), &objective); }

TEST_P(ObjectiveTest, ItsPriorScoresTheMean) {
  EXPECT_NEAR(target.score(target.prior()), 0.25, 1e-6);
}

TEST_P(ObjectiveTest, ItsLossAndGradientAreThoseOfEachRowTimesItsWeight) {
  const std::vector<float> outputs = {-2.5, -0.25, 0.5, 3};
  const std::vector<float> labels = {1, 0, 1, 0};
  const std::vector<float> weights = {1, 0.5, 2, 3};
  const Losses found = losses_of({&target, 1}, outputs, labels, weights);
  for (size_t i = 0; i < outputs.size(); ++i) {
    const auto at = [&](double shift) {
      return weights[i] * objective.row_loss(outputs[i] + shift, labels[i]);
    };
    EXPECT_NEAR(found.values[i], at(0), 1e-5);
    EXPECT_NEAR(found.gradients[i], (at(1e-4) - at(-1e-4)) / 2e-4, 1e-4);
  }
}

TEST_P(ObjectiveTest, BetterOutputsHaveBetterMetrics) {
  const auto loss_of = [&](std::array<float, 2> outputs) {
    Metrics metrics;
    metrics.add({{&target, 1}, outputs, std::array{0.0F, 1.0F}});
    EXPECT_TRUE(metrics.quality().tells_models_apart());
    return metrics.quality().loss();
  };
  EXPECT_LT(loss_of({0, 1}), loss_of({1, 0}));
}

INSTANTIATE_TEST_SUITE_P(All, ObjectiveTest, testing::ValuesIn(objectives()),
                         [](const auto& each) { return std::string(each.param->name); });

TEST(MultiTaskLoss, GivesEachTargetWhatItWouldHaveAlone) {
  const std::array targets = {Target(), Target(), Target{.objective = &kSquaredError}};
  const std::vector<float> outputs = {-1, 2, 0.5, 3, -0.5, 1};
  const std::vector<float> labels = {1, 0, -2, 0, 1, 1.5};
  const Losses all = losses_of(targets, outputs, labels, {2, 0.5});
  for (size_t i = 0; i < targets.size(); ++i) {
    const auto column = [&](const std::vector<float>& of) { return std::vector{of[i], of[i + 3]}; };
    const Losses alone = losses_of({&targets[i], 1}, column(outputs), column(labels), {2, 0.5});
    EXPECT_EQ(column(all.values), alone.values);
    EXPECT_EQ(column(all.gradients), alone.gradients);
  }
}

TEST(FindObjective, RefusesAnUnknownName) { EXPECT_THROW(find_objective("hinge"), InputError); }

}  // namespace
}  // namespace spate::test
