#include "spate/nn/optimizer.h"

#include <cmath>

#include "tests/device/devices.h"

namespace spate {
namespace {

using Rule = OptimizerOptions::Rule;

// One weight that starts at 1, and its optimiser.
struct OneWeight {
  OneWeight(Rig& device, Rule rule, float weight_decay = 0)
      : rig(device),
        compute{rig.device(), rig.allocator(), rig.compute(), rig.kernels()},
        weights(compute, root),
        weight(weights.get("w", {1}, {.mean = 1})),
        optimizer(compute, root, weights,
                  {.rule = rule, .rate = 0.1F, .batch_size = 4, .weight_decay = weight_decay}) {}

  float step(float summed_gradient) {
    const Tensor gradient = rig.upload<float>({summed_gradient});
    Scope scope(&root);
    optimizer.begin_step(scope);
    optimizer.ready("w", gradient);
    optimizer.finish();
    return rig.download(weight).front();
  }

  Rig& rig;
  Compute compute;
  Scope root;
  Parameters weights;
  Tensor weight;
  Optimizer optimizer;
};

using OptimizerTest = DeviceTest;

TEST_P(OptimizerTest, AdamFollowsThePaper) {
  OneWeight model(rig(), Rule::kAdam);
  double weight = 1;
  double mean = 0;
  double square = 0;
  int step = 0;
  for (const float summed : {4.0F, -8.0F, 0.0F, 2.0F}) {
    ++step;
    mean = 0.9 * mean + 0.1 * summed / 4;
    square = 0.999 * square + 0.001 * summed * summed / 16;
    weight -= 0.1 * mean / (1 - std::pow(0.9, step)) /
              (std::sqrt(square / (1 - std::pow(0.999, step))) + 1e-8);
    EXPECT_NEAR(model.step(summed), weight, 1e-5);
  }
}

// The sum of a quarter of the rows has half the noise.
TEST_P(OptimizerTest, AdamStepsByTheRootOfAShortBatchsShare) {
  OneWeight full(rig(), Rule::kAdam);
  OneWeight quarter(rig(), Rule::kAdam);
  quarter.optimizer.expect_short_batches(0.25F);
  float apart = 0;
  for (const float summed : {4.0F, -8.0F, 2.0F}) {
    const float moved = 1 - full.step(summed);
    EXPECT_NEAR(1 - quarter.step(summed / 2), moved / 2, 1e-6);
    apart = moved / 2;
  }
  quarter.optimizer.expect_short_batches(1);
  EXPECT_NEAR(quarter.step(4) - full.step(4), apart, 1e-6);
}

TEST_P(OptimizerTest, MomentumCarriesOn) {
  OneWeight model(rig(), Rule::kMomentum);
  EXPECT_FLOAT_EQ(model.step(4), 1 - 0.1F);
  EXPECT_FLOAT_EQ(model.step(0), 1 - 0.1F - 0.09F);
}

TEST_P(OptimizerTest, NesterovLooksAhead) {
  OneWeight model(rig(), Rule::kNesterov);
  EXPECT_FLOAT_EQ(model.step(4), 1 - 0.19F);
  EXPECT_FLOAT_EQ(model.step(0), 1 - 0.19F - 0.081F);
}

TEST_P(OptimizerTest, WeightDecayIsAddedToTheMeanGradient) {
  EXPECT_FLOAT_EQ(OneWeight(rig(), Rule::kMomentum, 0.5F).step(4), 1 - 0.15F);
}

TEST_P(OptimizerTest, ARestoredOneTakesTheSameStep) {
  for (const Rule rule : {Rule::kAdam, Rule::kMomentum}) {
    OneWeight first(rig(), rule);
    first.step(3);
    OneWeight second(rig(), rule);
    second.weights.restore(first.weights.save());
    second.optimizer.restore(first.optimizer.save());
    EXPECT_EQ(second.step(-1), first.step(-1));
  }
}

TEST_P(OptimizerTest, RefusesTheStateOfAnotherRule) {
  const OneWeight momentum(rig(), Rule::kMomentum);
  OneWeight adam(rig(), Rule::kAdam);
  EXPECT_THROW(adam.optimizer.restore(momentum.optimizer.save()), InputError);
}

TEST_P(OptimizerTest, WeightsThatAreNotFiniteAreNeverSaved) {
  OneWeight model(rig(), Rule::kMomentum);
  model.step(INFINITY);
  EXPECT_THROW(model.weights.save(), Diverged);
}

INSTANTIATE_TEST_SUITE_P(On, OptimizerTest, all_devices(), device_name);

}  // namespace
}  // namespace spate
