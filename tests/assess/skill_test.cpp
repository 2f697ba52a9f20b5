// The gate's statistics, against rows whose truth is known.

#include "spate/assess/skill.h"

#include <gtest/gtest.h>

#include "spate/assess/norm.h"
#include "spate/base/random.h"

namespace spate {
namespace {

// Each row is positive with the chance of its score.
Scored calibrated(int rows, Random& random) {
  Scored scored;
  for (int row = 0; row < rows; ++row) {
    const double score = std::pow(random.uniform(), 3);
    scored.rows.push_back({score, random.uniform() < score ? 1.0 : 0.0, 1.0 + row % 3});
  }
  return scored;
}

TEST(Skill, IsWhatRightScoresPromiseAndItsOppositeOnInvertedLabels) {
  Random random(1);
  Scored scored = calibrated(50'000, random);
  const Skill right = skill_of(scored);
  EXPECT_NEAR(right.value, right.promised, 0.01);
  for (Scored::Row& row : scored.rows) row.label = 1 - row.label;
  EXPECT_NEAR(skill_of(scored).value, -right.value, 1e-9);
}

TEST(Skill, ItsErrorIsItsSpreadOnUnrelatedLabels) {
  constexpr int kTrials = 400;
  Random random(2);
  double squares = 0;
  for (int trial = 0; trial < kTrials; ++trial) {
    Scored scored = calibrated(300, random);
    for (Scored::Row& row : scored.rows) row.score = random.uniform();
    const Skill skill = skill_of(scored);
    squares += std::pow(skill.value / skill.error, 2);
  }
  EXPECT_NEAR(squares / kTrials, 1, 0.2);
}

TEST(Skill, AConstantScoreLosesWhatTheModelHadGained) {
  const Scored exact = {true, {{1, 1}, {2, 2}, {6, 6}}};
  const Scored constant = {true, {{3, 1}, {3, 2}, {3, 6}}};
  EXPECT_DOUBLE_EQ(rise_in_loss(exact, constant).rise, 1);
  EXPECT_DOUBLE_EQ(rise_in_loss(constant, exact).rise, -1);
}

TEST(Departures, ChanceAndAThreefoldDriftNeverMakeALabelLookBroken) {
  Random random(3);
  for (int trial = 0; trial < 2000; ++trial) {
    const auto norm_of = [&](double rate) {
      const auto rows = static_cast<int64_t>(std::pow(10, 4 * random.uniform()));
      int64_t positives = 0;
      for (int64_t row = 0; row < rows; ++row) positives += random.uniform() < rate ? 1 : 0;
      return Norm{rows, {{static_cast<double>(positives) / static_cast<double>(rows)}}};
    };
    const double rate = 0.25 * std::pow(10, -3 * random.uniform());
    const Norm usual = norm_of(rate);
    const Norm night = norm_of(rate * std::pow(3, 2 * random.uniform() - 1));
    const Departures departs = {usual, night};
    ASSERT_FALSE(departs.one_class(0) || departs.other_rate(0))
        << usual.targets[0].mean << " of " << usual.rows << ", then " << night.targets[0].mean
        << " of " << night.rows;
  }
}

}  // namespace
}  // namespace spate
