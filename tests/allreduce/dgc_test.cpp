// Deep Gradient Compression against its equations.

#include <cmath>

#include "spate/allreduce/dgc_update.h"
#include "spate/scope/scope_monitor.h"
#include "tests/comm/ranks.h"
#include "tests/device/devices.h"

namespace spate::test {
namespace {

using Rule = OptimizerOptions::Rule;
using Values = std::vector<float>;

constexpr int64_t kLarge = DgcOptions::kFewestValues;
constexpr int64_t kSmall = 5;

Values values_of(const NamedTensors& saved, const std::string& name) {
  const auto found = saved.find(name);
  if (found == saved.end()) return Values(kLarge);
  return {found->second.host<float>().begin(), found->second.host<float>().end()};
}

Values gradient_of(int rank, int64_t step, int64_t size) {
  Random random(hash_of(rank, step));
  Values values(size);
  for (float& value : values) value = random.uniform(-4, 4);
  return values;
}

// One rank of a model with a weight that is compressed and one that is too small to be.
struct DgcRank {
  DgcRank(Communicator& communicator, const std::string& device, const OptimizerOptions& rule,
          const DgcOptions& options, int64_t size = kLarge)
      : ranks(communicator),
        rig(open_test_backend(device, ranks.rank().index), {}, 1),
        compute{rig.device(), rig.allocator(), rig.compute(), rig.kernels()},
        weights(compute, root),
        large(weights.get("large", {size}, {.spread = 1})),
        small(weights.get("small", {kSmall}, {.spread = 1})),
        optimizer(compute, root, weights, rule),
        exchange(make_host_exchange(compute, ranks)),
        dense(optimizer, *exchange),
        dgc(dense, root, options),
        monitor(root, {&rig.compute()}) {}

  void step(int64_t number, DenseUpdate* instead = nullptr) {
    DenseUpdate& update = instead != nullptr ? *instead : dgc;
    monitor.run([&](Scope& scope) {
      update.begin_step(scope);
      for (const auto& [name, weight] : weights.all()) {
        const Tensor gradient = rig.upload(gradient_of(ranks.rank().index, number, weight.size()));
        scope.hold(gradient);
        update.ready(name, gradient);
      }
      update.finish();
    });
  }

  Communicator& ranks;
  Rig rig;
  Compute compute;
  Scope root;
  Parameters weights;
  Tensor large, small;
  Optimizer optimizer;
  std::unique_ptr<Exchange> exchange;
  AllReduceUpdate dense;
  DgcUpdate dgc;
  ScopeMonitor monitor;
};

// One rank's moment and unsent values after it has taken in a gradient, and before it sends any.
struct Accumulated {
  std::vector<double> moment, unsent;
};

Accumulated by_the_equations(const Values& moment, const Values& unsent, const Values& weights,
                             Part rank, int64_t step, const OptimizerOptions& rule,
                             const DgcOptions& options) {
  const Values summed = gradient_of(rank.index, step, kLarge);
  std::vector<double> g(summed.begin(), summed.end());
  double norm = 0;
  for (double& value : g) norm = std::hypot(norm, value /= static_cast<double>(rule.batch_size));
  const double limit = options.clip / std::sqrt(rank.count);

  Accumulated next = {{moment.begin(), moment.end()}, {unsent.begin(), unsent.end()}};
  for (size_t i = 0; i < g.size(); ++i) {
    if (options.clip > 0 && norm > limit) g[i] *= limit / norm;
    g[i] += static_cast<double>(rule.weight_decay) * weights[i] / rank.count;
    double& u = next.moment[i];
    if (rule.rule == Rule::kMomentum) {
      next.unsent[i] += u = 0.9 * u + g[i];
    } else if (rule.rule == Rule::kNesterov) {
      next.unsent[i] += (u = 0.9 * (u + g[i])) + g[i];
    } else {
      u = 0.999 * u + 0.001 * g[i] * g[i];
      const double root = std::sqrt(u / (1 - std::pow(0.999, step + 1)));
      next.unsent[i] += 2 * g[i] / (root + 1e-8) / std::sqrt(rank.count);
    }
  }
  return next;
}

void check_a_step(DgcRank& model, int64_t step, const DgcOptions& options) {
  constexpr double kRounding = 2e-4;
  const OptimizerOptions& rule = model.optimizer.options();
  const Part rank = model.ranks.rank();
  const std::string moment = rule.rule == Rule::kAdam ? "large@square" : "large@velocity";
  const NamedTensors before = model.dgc.save();
  const Values weights = model.rig.download(model.large);
  Values start = values_of(before, "own/" + moment);
  if (step == options.begin_step) {
    start = values_of(before, moment);
    for (float& value : start) value /= static_cast<float>(rank.count);
  }
  const Accumulated expected = by_the_equations(start, values_of(before, "own/large@unsent"),
                                                weights, rank, step, rule, options);

  model.step(step);
  const NamedTensors after = model.dgc.save();
  const Values left = values_of(after, "own/large@unsent");
  const Values moments = values_of(after, "own/" + moment);
  Values sent(kLarge);
  double least_sent = INFINITY;
  double most_left = 0;
  int64_t wrong = 0;
  for (int64_t i = 0; i < kLarge; ++i) {
    const bool taken = left[i] == 0;
    const double size = std::abs(expected.unsent[i]);
    (taken ? least_sent : most_left) =
        taken ? std::min(least_sent, size) : std::max(most_left, size);
    sent[i] = taken ? static_cast<float>(expected.unsent[i]) : 0;
    const bool masked = taken && rule.rule != Rule::kAdam;
    wrong += std::abs(sent[i] + left[i] - expected.unsent[i]) > kRounding * std::max(1.0, size);
    wrong += std::abs(moments[i] - (masked ? 0 : expected.moment[i])) > kRounding * 1e-2;
  }
  EXPECT_EQ(wrong, 0) << "step " << step;
  EXPECT_EQ(std::ranges::count(left, 0.0F), options.values_to_send(kLarge, step));
  EXPECT_GE(least_sent, most_left * (1 - kRounding));

  // What was sent is applied once, as plain SGD, and alike on every rank.
  model.ranks.all_reduce(sent)->wait();
  for (int64_t i = 0; i < kLarge; ++i) sent[i] = weights[i] - rule.rate * sent[i];
  const Values found = model.rig.download(model.large);
  EXPECT_TRUE(
      std::ranges::equal(found, sent, [](float a, float b) { return std::abs(a - b) < 1e-4F; }));
  model.ranks.for_each<float>(found, [&](int /*rank*/, std::span<const float> theirs) {
    EXPECT_TRUE(std::ranges::equal(theirs, found));
  });
}

using DgcTest = DeviceTest;

TEST_P(DgcTest, FollowsTheEquationsStepByStep) {
  struct Case {
    Rule rule;
    float weight_decay;
    DgcOptions options;
  };
  // The last sends so much that it takes the dense exchange.
  for (const Case& c :
       {Case{Rule::kMomentum, 0, {.begin_step = 2, .rampup_steps = 5}},
        Case{Rule::kNesterov, 0.1F, {.begin_step = 1, .rampup_steps = 5, .clip = 20}},
        Case{Rule::kAdam, 0, {.begin_step = 2, .rampup_steps = 5}},
        Case{Rule::kMomentum, 0, {.begin_step = 5, .sparsity = 0.3}}}) {
    on_ranks([&](Communicator& ranks) {
      DgcRank model(ranks, GetParam(), {c.rule, 0.01F, 4, c.weight_decay}, c.options);
      for (int64_t step = 0; step < c.options.begin_step; ++step) model.step(step);
      for (int64_t step = c.options.begin_step; step < 8; ++step)
        check_a_step(model, step, c.options);
    });
  }
}

TEST_P(DgcTest, EarlyStepsAndSmallTensorsAreNotCompressed) {
  on_ranks([&](Communicator& ranks) {
    DgcRank model(ranks, GetParam(), {}, {.begin_step = 2});
    DgcRank plain(ranks, GetParam(), {}, {});
    for (int64_t step = 0; step < 4; ++step) {
      model.step(step);
      plain.step(step, &plain.dense);
      EXPECT_THAT(model.rig.download(model.small),
                  testing::Pointwise(testing::FloatEq(), plain.rig.download(plain.small)));
      EXPECT_EQ(model.rig.download(model.large) == plain.rig.download(plain.large), step < 2);
    }
  });
}

TEST_P(DgcTest, ARestoredRunTakesTheSameSteps) {
  on_ranks([&](Communicator& ranks) {
    const DgcOptions options = {.begin_step = 2, .rampup_steps = 3};
    for (const int64_t saved_after : {1, 2, 3}) {
      DgcRank first(ranks, GetParam(), {}, options);
      DgcRank second(ranks, GetParam(), {}, options);
      for (int64_t step = 0; step < saved_after; ++step) first.step(step);
      second.weights.restore(first.weights.save());
      second.dgc.restore(first.dgc.save());
      for (int64_t step = saved_after; step < 5; ++step) {
        first.step(step);
        second.step(step);
      }
      EXPECT_TRUE(first.rig.download(first.large) == second.rig.download(second.large));
    }
  });
}

INSTANTIATE_TEST_SUITE_P(On, DgcTest, all_devices(), device_name);

TEST(DgcRanksTest, AnotherNumberOfRanksKeepsTheSums) {
  const OptimizerOptions rule = {.rule = Rule::kMomentum};
  Allocator allocator;
  NamedTensors common;
  Values velocity(kLarge), unsent(kLarge);
  on_threads(3, [&](Communicator& ranks) {
    DgcRank model(ranks, "cpu", rule, {});
    for (int64_t step = 0; step < 3; ++step) model.step(step);
    const NamedTensors saved = model.dgc.save();
    const auto add_up = [&](const std::string& name, Values& sum) {
      ranks.for_each<float>(values_of(saved, name),
                            [&](int /*rank*/, std::span<const float> theirs) {
                              if (ranks.rank().is_first())
                                std::ranges::transform(sum, theirs, sum.begin(), std::plus());
                            });
    };
    add_up("own/large@velocity", velocity);
    add_up("own/large@unsent", unsent);
    for (const auto& [name, tensor] : saved) {
      if (!ranks.rank().is_first() || name.starts_with(kOwnPrefix)) continue;
      common[name] = Tensor(allocator, Place::host(), tensor.type(), tensor.shape());
      std::ranges::copy(tensor.bytes(), common[name].bytes().begin());
    }
  });
  on_threads(2, [&](Communicator& ranks) {
    DgcRank model(ranks, "cpu", rule, {});
    model.dgc.restore(common);
    model.monitor.run([&](Scope& scope) { model.dgc.begin_step(scope); });
    const NamedTensors saved = model.dgc.save();
    EXPECT_THAT(values_of(saved, "large@velocity"),
                testing::Pointwise(testing::FloatEq(), velocity));
    EXPECT_THAT(values_of(saved, "large@unsent"), testing::Pointwise(testing::FloatEq(), unsent));
  });
}

TEST(DgcRanksTest, WhatWasUnsentOutlastsAPauseInCompression) {
  DgcRank first(alone(), "cpu", {}, {});
  first.step(0);
  const NamedTensors saved = first.dgc.save();
  DgcRank paused(alone(), "cpu", {}, {.begin_step = 5});
  paused.dgc.restore(saved);
  paused.step(1);
  EXPECT_TRUE(values_of(paused.dgc.save(), "own/large@unsent") ==
              values_of(saved, "own/large@unsent"));
}

TEST(DgcRanksTest, UnderAdamARankWithNoRowsDoesNotDecayTheWeights) {
  DgcRank model(alone(), "cpu", {.weight_decay = 1e-6F}, {});
  const Values before = model.rig.download(model.large);
  model.monitor.run([&](Scope& scope) {
    model.dgc.begin_step(scope);
    model.dgc.ready("large", model.rig.upload(Values(kLarge)));
    model.dgc.finish();
  });
  EXPECT_TRUE(model.rig.download(model.large) == before);
}

TEST(DgcRanksTest, SendsTheEntriesOrTheTensorWhicheverIsLess) {
  on_threads(4, [](Communicator& ranks) {
    const auto bytes_at = [&](double sparsity) {
      DgcRank model(ranks, "cpu", {}, {.rampup_steps = 0, .sparsity = sparsity});
      model.step(0);
      return model.exchange->bytes_sent() - 2 * 3 * kSmall;
    };
    EXPECT_EQ(bytes_at(0.999), 3 * 16 * 8);
    EXPECT_EQ(bytes_at(0.5), 2 * 3 * kLarge);
  });
}

TEST(DgcRanksTest, RanksThatDisagreeAreTold) {
  on_ranks([](Communicator& ranks) {
    const bool odd = ranks.rank().index == 1;
    EXPECT_THAT(
        [&] { DgcRank(ranks, "cpu", {}, {.sparsity = odd ? 0.9 : 0.99}); },
        testing::ThrowsMessage<InputError>(testing::HasSubstr("rank 1 has a sparsity of 0.9.")));
    EXPECT_THAT(
        [&] { DgcRank(ranks, "cpu", {}, {}, odd ? kLarge + 1 : kLarge); },
        testing::ThrowsMessage<InputError>(testing::HasSubstr("rank 1 has large of shape")));
  });
}

TEST(DgcScheduleTest, SparsityWalksItsListAndStays) {
  const DgcOptions options = {.begin_step = 10, .rampup_steps = 10};
  std::vector<int64_t> sent;
  for (int64_t step = 11; step < 23; step += 2)
    sent.push_back(options.values_to_send(1'000'000, step));
  EXPECT_THAT(sent, testing::ElementsAre(250'000, 62'500, 15'625, 4'000, 1'000, 1'000));
  EXPECT_EQ(options.values_to_send(999, 100), 1);
  EXPECT_EQ((DgcOptions{.rampup_steps = 4, .sparsity = 0.99}.values_to_send(1000, 3)), 10);
}

TEST(DgcScheduleTest, NeitherTheCountNorTheStepIsRounded) {
  constexpr int64_t kLate = (int64_t{1} << 53) + 1;
  const DgcOptions options = {.begin_step = kLate, .rampup_steps = 5};
  EXPECT_EQ(options.values_to_send(INT32_MAX, kLate), INT32_MAX / 4);
  EXPECT_EQ(options.values_to_send(INT32_MAX, kLate + 1), INT32_MAX / 16);
}

}  // namespace
}  // namespace spate::test
