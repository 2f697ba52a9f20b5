#include "spate/objectives/metrics.h"

#include <gmock/gmock.h>

#include <algorithm>
#include <cmath>

#include "spate/base/random.h"

namespace spate {
namespace {

struct Scored {
  float score;
  bool positive;
  double weight = 1;
};

// The definition: the chance that a positive outscores a negative.
double auc_by_pairs(const std::vector<Scored>& rows) {
  double won = 0;
  double all = 0;
  for (const Scored& a : rows) {
    for (const Scored& b : rows) {
      if (!a.positive || b.positive) continue;
      all += a.weight * b.weight;
      won += a.weight * b.weight * (a.score > b.score ? 1 : a.score == b.score ? 0.5 : 0);
    }
  }
  return won / all;
}

TEST(AucTest, MatchesTheDefinitionWithTiesAndWeights) {
  Random random(3);
  std::vector<Scored> rows;
  Auc auc;
  for (int i = 0; i < 2500; ++i) {
    const float score = std::round(40 * random.uniform()) / 40;
    const Scored row = rows.emplace_back(score, random.uniform() < score, random.uniform(0, 3));
    auc.add(row.score, row.positive, row.weight);
  }
  EXPECT_NEAR(auc.value().value(), auc_by_pairs(rows), 1e-10);
}

TEST(AucTest, StaysSmallAndExactOnManyScoresThatCluster) {
  // Rising scores near 0.001, so that the exact figure can be counted on the way.
  Random random(4);
  Auc auc;
  double area = 0;
  double positives = 0;
  double negatives = 0;
  float score = 0.001F;
  constexpr int kRows = 600'000;
  for (int i = 0; i < kRows; ++i, score = std::nextafter(score, 1.0F)) {
    const bool positive = random.uniform() * kRows < static_cast<float>(i);
    auc.add(score, positive);
    area += positive ? negatives : 0;
    (positive ? positives : negatives) += 1;
  }
  EXPECT_NEAR(auc.value().value(), area / (positives * negatives), 1e-6);
  EXPECT_LE(auc.save().size(), 1 + 3 * 2 * Auc::kMostBins);
}

using Floats = std::vector<float>;

Metrics of_label(const Floats& logits, const Floats& labels, const Floats& weights = {},
                 double negative_weight = 1) {
  Metrics metrics;
  metrics.add({std::array{Target()}, logits, labels, weights}, negative_weight);
  return metrics;
}

TEST(MetricsTest, OneClassHasALossButNoAuc) {
  const Quality quality = of_label({0, 0}, {0, 0}).quality();
  EXPECT_EQ(quality.auc, std::nullopt);
  EXPECT_EQ(quality.calibration, std::nullopt);
  EXPECT_EQ(quality.normalized_entropy, std::nullopt);
  EXPECT_DOUBLE_EQ(quality.logloss.value(), std::log(2));
  EXPECT_FALSE(quality.tells_models_apart());
}

TEST(MetricsTest, AWeightCountsAsThatManyRows) {
  const Quality weighted = of_label({1, 2, -1}, {1, 0, 0}, {2, 0.5F, 1}, 2).quality();
  const Quality repeated = of_label({1, 1, 2, -1, -1}, {1, 1, 0, 0, 0}).quality();
  EXPECT_DOUBLE_EQ(*weighted.auc, 2.0 / 3);
  EXPECT_DOUBLE_EQ(*weighted.logloss, *repeated.logloss);
  EXPECT_DOUBLE_EQ(*weighted.calibration, *repeated.calibration);
}

TEST(MetricsTest, TheBiasIsWhatWouldCalibrateTheScores) {
  const auto bias_of = [](const Metrics& metrics) {
    return Quality::restore(metrics.quality().save()).bias.value();
  };
  EXPECT_NEAR(bias_of(of_label({2, 2, 2, 2}, {1, 1, 0, 0})), -2, 1e-3);
  EXPECT_NEAR(bias_of(of_label({-1, 3}, {1, 0})), -1, 1e-3);
  EXPECT_NEAR(bias_of(of_label({0, 0}, {0, 0})), std::log(1.0 / 3), 1e-3);

  const std::array amount = {Target{.objective = &kSquaredError, .mean = 100, .deviation = 10}};
  Metrics metrics;
  metrics.add({amount, Floats{0, 1}, Floats{2, 3}, {}});
  EXPECT_EQ(bias_of(metrics), 20);
}

TEST(MetricsTest, PartsThatWereSavedMergeIntoTheWhole) {
  Metrics first = of_label({0.5F}, {1});
  first.merge(Metrics::restore(of_label({-2, 1, 3}, {0, 0, 1}).save()));
  const Quality quality = first.quality();
  EXPECT_EQ(quality.rows, 4);
  EXPECT_EQ(quality.auc, 0.75);
  EXPECT_NEAR(*quality.logloss, 0.490714, 1e-6);
  EXPECT_NEAR(*quality.normalized_entropy, 0.490714 / std::log(2), 1e-6);
}

TEST(MetricsTest, AnAmountIsMeasuredInItsOwnUnitBesideALabel) {
  const std::array targets = {Target(),
                              Target{.objective = &kSquaredError, .mean = 100, .deviation = 10}};
  Metrics metrics;
  // The amounts are 90 and 130, and their scores 100 and 120.
  metrics.add({targets, Floats{1, 0, -1, 2}, Floats{1, -1, 0, 3}, {}}, /*negative_weight=*/3);
  const Quality quality = Quality::restore(Metrics::restore(metrics.save()).quality().save());
  EXPECT_EQ(quality.auc, 1);
  ASSERT_EQ(quality.others.size(), 1);
  const Quality& amount = quality.others[0];
  EXPECT_EQ(amount.auc, std::nullopt);
  EXPECT_EQ(amount.rmse, 10);
  EXPECT_EQ(amount.r2, 0.75);
  EXPECT_EQ(amount.calibration, 1);
  EXPECT_DOUBLE_EQ(quality.loss(), *quality.logloss + 0.125);
}

TEST(AucTest, BandsHoldAllRowsInOrderOfScore) {
  Auc auc;
  for (int i = 0; i < 100; ++i) auc.add(static_cast<float>(i) / 100, i >= 90);
  const std::vector<ScoreBand> bands = auc.curve(4).bands;
  ASSERT_EQ(bands.size(), 4);
  EXPECT_NEAR(bands[0].score, 0.12, 1e-6);
  EXPECT_EQ(bands[0].negatives, 25);
  EXPECT_EQ(bands[3].positives, 10);
  EXPECT_EQ(bands[3].negatives, 15);
}

}  // namespace
}  // namespace spate
