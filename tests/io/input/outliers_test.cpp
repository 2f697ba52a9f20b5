// Amounts and weights: a wild value moves little, and a heavy tail is left as it is.

#include <cmath>
#include <numbers>

#include "spate/base/random.h"
#include "spate/io/input/infer/moments.h"
#include "tests/io/input/files.h"

namespace spate {
namespace {

std::vector<double> lognormal(size_t count, double sigma, uint64_t seed = 1) {
  Random random(seed);
  std::vector<double> values(count);
  for (double& value : values) {
    const double radius = std::sqrt(-2 * std::log(1 - double{random.uniform()}));
    value = std::exp(sigma * radius * std::cos(2 * std::numbers::pi * random.uniform()));
  }
  return values;
}

double plain_mean(const std::vector<double>& values) {
  return std::ranges::fold_left(values, 0.0, std::plus()) / static_cast<double>(values.size());
}

TEST(RobustMoments, BarelyMoveForWildValues) {
  for (const auto& [count, wild] : {std::pair(1000, 1), {30'000, 1}, {30'000, 100}}) {
    std::vector<double> values = lognormal(count, 0.5);
    const Moments clean = robust_moments(values);
    EXPECT_NEAR(clean.mean, plain_mean(values), 1e-9);
    for (int i = 0; i < wild; ++i) values.push_back(i % 2 == 0 ? 99'999 : -1e30);
    EXPECT_NEAR(robust_moments(values).mean, clean.mean, 0.02 * clean.mean);
    EXPECT_NEAR(robust_moments(values).deviation, clean.deviation, 0.2 * clean.deviation);
  }
  EXPECT_NEAR(robust_moments({1, 1.1, 0.9, 1.2, 99'999}).mean, 1, 0.1);
  EXPECT_EQ(robust_moments({1, 1, 1, 1, 1, 1, 99'999, INFINITY}).mean, 1);
  EXPECT_EQ(robust_moments({}).mean, 0);
}

TEST(RobustMoments, KeepHeavyTailsAndRarePurchases) {
  for (const size_t purchases : {1, 5, 40, 1000, 5000}) {
    double robust = 0;
    double plain = 0;
    for (uint64_t seed = 0; seed < 20; ++seed) {
      std::vector<double> values = lognormal(purchases, 1.5, seed);
      values.resize(5000);
      robust += robust_moments(values).mean;
      plain += plain_mean(values);
    }
    EXPECT_NEAR(robust / plain, 1, 0.05) << purchases;
  }
  // Weights that balance a rare class.
  std::vector<double> weights(30'000, 1);
  std::fill_n(weights.begin(), 15, 2000);
  EXPECT_NEAR(robust_moments(weights).mean, plain_mean(weights), 1e-9);
}

class Outliers : public Files {
 protected:
  Dataset open_amounts(const std::vector<double>& values) {
    const std::string text = table("y,w,user", std::ssize(values), [&](int64_t i) {
      return fmt::format("{0:.5},{0:.5},u{1}", values[i], i % 9);
    });
    return open(write("log", text), {.regress = {"y"}, .weight = "w"});
  }

  // The largest amount, in its own unit, and the largest weight.
  static std::pair<float, float> largest(Reader& reader, const Schema& schema) {
    std::pair<float, float> most;
    for (const Batch& batch : batches_of(reader)) {
      const float label = std::ranges::max(batch.inputs.labels.host<const float>());
      most = {std::max(most.first, schema.targets[0].score(label)),
              std::max(most.second, std::ranges::max(batch.inputs.weights.host<const float>()))};
    }
    return most;
  }
};

TEST_F(Outliers, AreClampedInTrainingButNotInEvaluation) {
  std::vector<double> values = lognormal(5000, 0.5);
  values[5] = 99'999;
  Dataset data = open_amounts(values);
  const Schema schema = data.infer_schema();
  EXPECT_NEAR(schema.targets[0].mean, 1.13, 0.05);
  EXPECT_NEAR(schema.targets[0].deviation, 0.6, 0.05);
  EXPECT_NEAR(schema.mean_weight, 1.13, 0.05);

  using testing::Lt, testing::Pair;
  const auto whole = Pair(testing::FloatNear(99'999, 1), 99'999);
  EXPECT_THAT(largest(*data.labelled_rows(schema, 1000), schema), whole);
  EXPECT_THAT(largest(*data.training_rows(schema, {.format = 1}), schema), whole);
  EXPECT_THAT(notices, testing::Not(testing::Contains(says("clamped"))));
  EXPECT_THAT(largest(*data.training_rows(schema, {}), schema), Pair(Lt(100), Lt(100)));
  EXPECT_THAT(notices, testing::Contains(says("\"y\"", "clamped")));
  EXPECT_THAT(notices, testing::Contains(says("weights", "clamped")));
}

TEST_F(Outliers, AreClampedInHeldOutRows) {
  std::vector<double> values = lognormal(20'000, 0.5);
  for (size_t i = 0; i < values.size(); i += 200) values[i] = 99'999;
  Dataset data = open_amounts(values);
  const Schema schema = data.infer_schema();
  using testing::Gt, testing::Lt, testing::Pair;
  EXPECT_THAT(largest(*data.held_out_rows(schema, {.format = 1}), schema),
              Pair(Gt(99'000), 99'999));
  EXPECT_THAT(largest(*data.held_out_rows(schema, {}), schema), Pair(Lt(100), Lt(100)));
}

TEST_F(Outliers, AreClampedAmongRarePurchases) {
  std::vector<double> values = lognormal(20, 0.5);
  values.push_back(1e9);
  values.resize(5000);
  Dataset data = open_amounts(values);
  const Schema schema = data.infer_schema();
  EXPECT_LT(largest(*data.training_rows(schema, {}), schema).first, 100);
}

TEST_F(Outliers, AHeavyTailIsNotClamped) {
  Dataset data = open_amounts(lognormal(150'000, 2));
  const Schema schema = data.infer_schema();
  EXPECT_EQ(largest(*data.training_rows(schema, {}), schema),
            largest(*data.labelled_rows(schema, 1000), schema));
}

}  // namespace
}  // namespace spate
