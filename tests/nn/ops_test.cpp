// Every operation's gradient against central differences, on every device.

#include "spate/nn/ops.h"

#include <functional>

#include "spate/base/random.h"
#include "spate/nn/group_ops.h"
#include "spate/nn/layers.h"
#include "spate/scope/scope_monitor.h"
#include "tests/device/devices.h"

namespace spate {
namespace {

class GradientTest : public DeviceTest {
 protected:
  using Function = std::function<Var(std::span<const Var>)>;

  // Checks the gradient of each input of a function with a row for each of kRows examples.
  void check(const std::vector<Shape>& shapes, const Function& function) {
    std::vector<std::vector<float>> inputs;
    inputs.reserve(shapes.size());
    for (const Shape& shape : shapes) inputs.push_back(draw(shape.size()));
    std::vector<std::vector<float>> gradients;
    total(shapes, inputs, function, &gradients);

    constexpr float kStep = 1.0F / 256;
    for (size_t which = 0; which < inputs.size(); ++which) {
      for (size_t i = 0; i < inputs[which].size(); ++i) {
        const auto moved_by = [&](float step) {
          auto moved = inputs;
          moved[which][i] += step;
          return total(shapes, moved, function, nullptr);
        };
        const double slope = (moved_by(kStep) - moved_by(-kStep)) / (2 * kStep);
        EXPECT_NEAR(gradients[which][i], slope, 2e-3 * std::max(1.0, std::abs(slope)))
            << "value " << i << " of input " << which;
      }
    }
  }

  Links links(const std::vector<int32_t>& index, const std::vector<int32_t>& offsets,
              const std::vector<float>& weights = {}) {
    return {{rig().upload(index), offsets.empty() ? Tensor() : rig().upload(offsets)},
            weights.empty() ? Tensor() : rig().upload(weights)};
  }

  // Of a group of two rows, and a group of one.
  Tensor two_groups() {
    return rig().upload<int32_t>({0, 1, 0, 1, 0, 0, 0, 0, 1}).reshape({kRows, 3});
  }

  static constexpr int64_t kRows = 3;

 private:
  std::vector<float> draw(int64_t count) {
    std::vector<float> values(count);
    for (float& value : values) value = random_.uniform(-1, 1);
    return values;
  }

  // The outputs summed with unequal weights, so that a gradient in the wrong place shows.
  double total(const std::vector<Shape>& shapes, const std::vector<std::vector<float>>& inputs,
               const Function& function, std::vector<std::vector<float>>* gradients) {
    const Compute compute = {device(), allocator(), this->compute(), kernels()};
    Scope root;
    Parameters parameters(compute, root);
    double result = 0;
    ScopeMonitor(root, {&compute.stream}).run([&](Scope& scope) {
      Tape tape(compute, scope, parameters, Precision::kFp32, /*noise=*/1);
      std::vector<Var> variables;
      variables.reserve(inputs.size());
      for (size_t i = 0; i < inputs.size(); ++i) {
        variables.push_back(tape.input(rig().upload(inputs[i]).reshape(shapes[i])));
      }
      const Var mixed = output_layer("mix", {function(variables)}, 0);
      const Var losses =
          pointwise_loss(kernel::Pointwise::kLogistic, mixed, rig().upload<float>({1, 0, 1}),
                         rig().upload<float>({1, 2, 3}));
      for (const float value : rig().download(losses.tensor())) result += value;
      if (gradients == nullptr) return;
      tape.backward(losses, [](const std::string&, const Tensor&) {});
      for (const Var input : variables) gradients->push_back(rig().download(tape.gradient(input)));
    });
    return result;
  }

  Random random_{7};
};

TEST_P(GradientTest, LogisticLoss) {
  check({{kRows, 1}}, [&](auto x) {
    return pointwise_loss(kernel::Pointwise::kLogistic, x[0], rig().upload<float>({0, 1, 1}), {});
  });
}

TEST_P(GradientTest, DampingTakesAShareOfTheCommonErrorAndLeavesDifferences) {
  const auto gradient = [&](const std::vector<float>& logits, float damping) {
    const Compute compute = {device(), allocator(), this->compute(), kernels()};
    Scope root;
    Parameters parameters(compute, root);
    std::vector<float> found;
    ScopeMonitor(root, {&compute.stream}).run([&](Scope& scope) {
      Tape tape(compute, scope, parameters, Precision::kFp32);
      const Var x = tape.input(rig().upload(logits).reshape({5, 1}));
      tape.backward(
          pointwise_loss(kernel::Pointwise::kLogistic, x, rig().upload<float>({1, 0, 0, 1, 1}),
                         rig().upload<float>({1, 2, 2, 2, 0}), damping),
          [](const std::string&, const Tensor&) {});
      found = rig().download(tape.gradient(x));
    });
    return found;
  };
  // The errors are -0.5, 1, 1, -1 and 0, and a seventh of their sum goes with each unit of weight.
  constexpr float kShift = 0.75F * 0.5F / 7;
  EXPECT_THAT(
      gradient({0, 0, 0, 0, 0}, 0.75F),
      testing::Pointwise(testing::FloatNear(1e-6F),
                         {-0.5F - kShift, 1 - 2 * kShift, 1 - 2 * kShift, -1 - 2 * kShift, 0.0F}));
  // Scores that are sure and wrong have no curvature to divide by.
  EXPECT_EQ(gradient({200, 200, 200, 200, 200}, 0.75F), gradient({200, 200, 200, 200, 200}, 0));
}

TEST_P(GradientTest, Add) {
  check({{kRows, 2}, {kRows, 2}}, [](auto x) { return x[0] + x[1]; });
}

TEST_P(GradientTest, SquaredLoss) {
  check({{kRows, 2}}, [&](auto x) {
    return pointwise_loss(kernel::Pointwise::kSquared, x[0],
                          rig().upload<float>({0, 1.5, 1, -2, 1, 0}),
                          rig().upload<float>({1, 0.5, 2}));
  });
}

TEST_P(GradientTest, Mean) {
  check({{kRows, 2}, {kRows, 2}}, [](auto x) { return mean({x[0], x[1], x[0]}); });
}

TEST_P(GradientTest, Multiply) {
  check({{kRows, 2}, {kRows, 2}}, [](auto x) { return x[0] * x[1] * x[0] + x[1] * x[1]; });
}

TEST_P(GradientTest, JoinAndSlice) {
  check({{kRows, 3}, {kRows, 0}, {kRows, 2}},
        [](auto x) { return join({slice(x[0], 1, 2), x[1], x[2], slice(x[0], 0, 2), x[2]}); });
}

TEST_P(GradientTest, BlendBySoftmax) {
  check({{kRows, 5}, {kRows, 5}, {kRows, 3}},
        [](auto x) { return blend({x[0], x[1], x[0]}, softmax(x[2] + softmax(x[2]))); });
}

TEST_P(GradientTest, Normalize) {
  check({{kRows, 6}}, [](auto x) { return normalize(x[0]) * x[0]; });
}

TEST_P(GradientTest, Dropout) {
  check({{kRows, 8}}, [](auto x) { return dropout(x[0], 0.5F) + dropout(x[0], 0.25F); });
}

TEST_P(GradientTest, Dots) {
  check({{kRows, 20}},
        [](auto x) { return join({dots(x[0], 5), dots(x[0], 20), dots(x[0], 10)}); });
}

TEST_P(GradientTest, AttentionOverItems) {
  const Items items = {.keys = links({1, 0, 1, 1}, {}),
                       .of_key = links({1, 0, 2, 3}, {0, 1, 4}),
                       .rows = links({0, 0, 0, 2}, {}, {1, 0.5, 2, 1}),
                       .of_row = links({0, 1, 2, 3}, {0, 3, 3, 4}, {1, 0.5, 2, 1})};
  check({{2, 3}, {kRows, 2}}, [&](auto x) {
    const Var vectors = item_vectors(x[0], items, 0, 1, 2);
    return pool_items(blend({vectors}, sum(vectors * for_each_item(x[1], items, 0))), items, 0);
  });
}

TEST_P(GradientTest, Sum) {
  check({{kRows, 4}}, [](auto x) { return sum(x[0]); });
}

TEST_P(GradientTest, Pairs) {
  check({{kRows, 6}}, [](auto x) { return pairs(x[0], 2); });
}

TEST_P(GradientTest, WeightedPairs) {
  check({{kRows, 8}, {1, 6}}, [](auto x) { return weighted_pairs(x[0], 3 * x[1], 2); });
}

TEST_P(GradientTest, Linear) {
  for (const Activation activation : {Activation::kNone, Activation::kRelu}) {
    check({{kRows, 2}, {kRows, 0}, {kRows, 1}, {3, 2}, {2}},
          [&](auto x) { return linear({x[0], x[1], x[2]}, x[3], x[4], activation); });
  }
}

TEST_P(GradientTest, PoolOfSingleIds) {
  const Cells cells = {kRows, 1, links({1, 0, 1}, {}), links({1, 0, 2}, {0, 1, 3})};
  check({{2, 3}}, [&](auto x) { return spate::pool(x[0], cells, 1, 2); });
}

TEST_P(GradientTest, PoolOfWeightedListsOneOfThemEmpty) {
  const Cells cells = {kRows, 1, links({2, 0, 2, 0}, {0, 3, 3, 4}, {1, 2, 3, 4}),
                       links({0, 2, 0, 0}, {0, 2, 2, 4}, {2, 4, 1, 3})};
  check({{3, 3}},
        [&](auto x) { return spate::pool(x[0], cells, 0, 2) + spate::pool(x[0], cells, 1, 2); });
}

TEST_P(GradientTest, AValueUsedByEveryOperationGetsTheSumOfTheirGradients) {
  check({{kRows, 2}, {2, 2}, {2}}, [](auto x) {
    const Var once = linear({x[0]}, x[1], x[2], Activation::kNone);
    const Var twice = linear({once}, x[1], x[2], Activation::kNone);
    return sum(x[0]) + pairs(x[0], 1) + sum(twice + x[0] + x[0]) + pairs(once, 1);
  });
}

TEST_P(GradientTest, GroupSumsAndTheirMembers) {
  const Tensor places = two_groups();
  check({{kRows, 2}},
        [&](auto x) { return for_each_member(group_sum(x[0], places, 2), places) - x[0] * x[0]; });
}

TEST_P(GradientTest, RowDots) {
  check({{kRows, 5}, {kRows, 5}},
        [](auto x) { return row_dots(x[0], x[1]) - row_dots(x[1], x[1]); });
}

TEST_P(GradientTest, Attention) {
  const Tensor one_group = rig().upload<int32_t>({0, 2, 0, 1, 1, 0, 2, 0, 0}).reshape({kRows, 3});
  check({{kRows, 12}, {2, 2}}, [&](auto x) { return attention(x[0], x[1], one_group); });
  check({{kRows, 9}, {1, 4}}, [&](auto x) {
    return attention(x[0], x[1], one_group) + attention(x[0], x[1], two_groups());
  });
}

TEST_P(GradientTest, EventsOfBlocks) {
  const std::vector<EventBlock> blocks = {{2, 2, 1}, {1, 1, 1}};
  check({{6, 2}}, [&](auto x) { return events_of(x[0], blocks) * events_of(x[0], blocks, true); });
}

TEST_P(GradientTest, LogPartition) {
  Sampling sampling = {{{2, 3, 1}, {1, 2, 1}},
                       two_groups(),
                       rig().upload<int32_t>({-1, 2, -1, -1, -1, 0, -1, -1}),
                       rig().upload<float>({0, 0, 1, 0.5F, 2, 0, 0, 1})};
  check({{kRows, 2}, {8, 2}}, [&](auto x) { return log_partition(x[0], x[1], sampling); });
  sampling.by_group = true;
  check({{2, 2}, {8, 2}}, [&](auto x) {
    return for_each_member(log_partition(x[0], x[1], sampling), sampling.places);
  });
}

TEST_P(GradientTest, ListwiseLoss) {
  for (const kernel::Grading grading : {kernel::Grading(), {kernel::Pointwise::kSquared, -0.5F}}) {
    check({{kRows, 1}}, [&](auto x) {
      return listwise_loss(grading, x[0], rig().upload<float>({1, 0, 1}),
                           rig().upload<float>({1, 2, 3}), two_groups());
    });
  }
}

TEST_P(GradientTest, AnUnusedInputGetsZeros) {
  check({{kRows, 1}, {kRows, 2}}, [](auto x) { return x[0]; });
}

TEST_P(GradientTest, MismatchedShapesAreNamed) {
  EXPECT_THAT(
      [&] { check({{kRows, 2}, {kRows, 3}}, [](auto x) { return x[0] + x[1]; }); },
      testing::ThrowsMessage<UsageError>(testing::HasSubstr("cannot add [3, 2] and [3, 3]")));
}

INSTANTIATE_TEST_SUITE_P(On, GradientTest, all_devices(), device_name);

}  // namespace
}  // namespace spate
