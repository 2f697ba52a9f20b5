#include "spate/assess/skill.h"

#include <algorithm>
#include <array>
#include <ranges>

#include "spate/io/input/infer/moments.h"

namespace spate {
namespace {

// The skill that goes with a correlation of 1 between scores and regression labels is 1, and with a
// small one about this much of it.
constexpr double kSkillForCorrelation = 0.8;

std::vector<double> column_of(const Scored& scored, double Scored::Row::* column) {
  return scored.rows | std::views::transform(column) | std::ranges::to<std::vector>();
}

// Of a class's weights.
struct WeightSums {
  double sum = 0;
  double squares = 0;

  // Kish's: how many equal rows they are worth.
  double effective_rows() const { return sum * sum / squares; }
};

double somers_d(double auc) { return 2 * auc - 1; }

double promised_by(const Scored& scored) {
  if (scored.regression) {
    const double spread = robust_moments(column_of(scored, &Scored::Row::score)).deviation /
                          robust_moments(column_of(scored, &Scored::Row::label)).deviation;
    return kSkillForCorrelation * std::fmin(spread, 1);
  }
  Auc expected;
  for (const auto& [score, label, weight] : scored.rows) {
    expected.add(static_cast<float>(score), true, weight * score);
    expected.add(static_cast<float>(score), false, weight * (1 - score));
  }
  return somers_d(expected.value().value_or(0.5));
}

double loss_of(bool regression, double score, double label) {
  constexpr double kLeast = 1e-7;
  if (regression) return (score - label) * (score - label);
  return -std::log(std::max(label > 0 ? score : 1 - score, kLeast));
}

}  // namespace

Skill skill_of(const Scored& scored) {
  if (scored.rows.empty()) return {};
  std::vector<double> labels = column_of(scored, &Scored::Row::label);
  const auto middle = labels.begin() + std::ssize(labels) / 2;
  std::ranges::nth_element(labels, middle);
  const double highest = std::ranges::max(labels);
  const auto [least, most] = std::ranges::minmax(column_of(scored, &Scored::Row::score));

  Auc auc;
  std::array<WeightSums, 2> classes;
  for (const auto& [score, label, weight] : scored.rows) {
    const bool positive = label > *middle || label == highest;
    auc.add(static_cast<float>(most > least ? (score - least) / (most - least) : 0), positive,
            weight);
    WeightSums& sums = classes[positive ? 1 : 0];
    sums = {sums.sum + weight, sums.squares + weight * weight};
  }
  const std::optional<double> area = auc.value();
  if (!area) return {};
  const double n = classes[0].effective_rows();
  const double p = classes[1].effective_rows();
  return {somers_d(*area), std::sqrt((n + p + 1) / (3 * n * p)), promised_by(scored)};
}

double skill_shown_by(const Quality& quality) {
  if (quality.auc) return 2 * *quality.auc - 1;
  return kSkillForCorrelation * std::sqrt(std::max(quality.r2.value_or(0), 0.0));
}

Importance rise_in_loss(const Scored& before, const Scored& after) {
  double weights = 0;
  double labels = 0;
  for (const Scored::Row& row : before.rows) {
    weights += row.weight;
    labels += row.weight * row.label;
  }
  double constant = 0;
  double rises = 0;
  double squares = 0;
  for (const auto& [was, is] : std::views::zip(before.rows, after.rows)) {
    const auto loss = [&](double score) {
      return was.weight * loss_of(before.regression, score, was.label);
    };
    const double rise = loss(is.score) - loss(was.score);
    constant += loss(labels / weights);
    rises += rise;
    squares += rise * rise;
  }
  if (!(constant > 0)) return {};
  const double spread = squares - rises * rises / static_cast<double>(before.rows.size());
  return {rises / constant, std::sqrt(std::max(spread, 0.0)) / constant};
}

}  // namespace spate
