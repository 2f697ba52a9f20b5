#include "spate/assess/norm.h"

#include <algorithm>
#include <cmath>
#include <ranges>

#include "spate/assess/skill.h"
#include "spate/io/input/infer/moments.h"

namespace spate {
namespace {

// Fewer values than this say nothing of their scale, or by their absence.
constexpr double kFewestValues = 30;

// The factor by which two scales may differ. A few values of a heavy tail can be far from its mean.
double scale_tolerance(double values) {
  return values < kFewestValues ? INFINITY : 4 * (1 + 30 / std::sqrt(values));
}

// What a share may truly be, three standard errors from that of a sample. The root of a count has
// an error of a half.
double share_beside(double share, int64_t rows, double root_shift) {
  const auto all = static_cast<double>(std::max<int64_t>(rows, 1));
  return std::pow(std::max(std::sqrt(share * all) + root_shift, 0.0), 2) / all;
}
double least_share(double share, int64_t rows) { return share_beside(share, rows, -1.5); }
double greatest_share(double share, int64_t rows) { return share_beside(share, rows, 1.5); }

bool far_apart(double a, double b, double tolerance) {
  return std::isfinite(tolerance) && (a > tolerance * b || b > tolerance * a);
}

}  // namespace

Norm Norm::of(const Schema& schema, const Quality& quality, const ColumnShares& unseen) {
  Norm norm = {.rows = schema.sampled_rows, .mean_weight = schema.mean_weight, .unseen = unseen};
  for (const auto& [i, target] : std::views::enumerate(schema.targets)) {
    norm.targets.push_back({target.mean, target.deviation, skill_shown_by(of_target(quality, i))});
  }
  for (const SchemaColumn& column : schema.columns) {
    if (column.is_feature()) norm.missing[column.name] = column.missing_share;
    if (const auto sizes = Magnitudes::in_schema(column)) norm.magnitudes[column.name] = *sizes;
  }
  return norm;
}

void Norm::follow(const Norm& night) {
  constexpr int64_t kInertia = 5000;  // rows
  if (night.rows == 0) return;
  const double share =
      static_cast<double>(night.rows) / static_cast<double>(night.rows + std::min(rows, kInertia));
  const auto move = [&](double& value, double towards) {
    value = std::lerp(value, towards, share);
  };
  for (auto&& [own, theirs] : std::views::zip(targets, night.targets)) {
    move(own.mean, theirs.mean);
    move(own.deviation, theirs.deviation);
    move(own.skill, theirs.skill);
  }
  move(mean_weight, night.mean_weight);
  for (const auto& [column, empty] : night.missing) move(missing[column], empty);
  // What was not known before is as this night has it.
  for (const auto& [column, theirs] : night.unseen)
    move(unseen.try_emplace(column, theirs).first->second, theirs);
  for (const auto& [column, theirs] : night.magnitudes) {
    Magnitudes& own = magnitudes.try_emplace(column, theirs).first->second;
    move(own.low, theirs.low);
    move(own.high, theirs.high);
  }
  rows = std::max(rows, night.rows);
}

NormMeter::NormMeter(const Schema& schema) : targets_(schema.targets), values_(targets_.size()) {}

void NormMeter::add(const Batch& batch) {
  if (batch.rows == 0) return;
  for (const auto& [at, label] : std::views::enumerate(batch.inputs.labels.host<const float>())) {
    const size_t target = at % targets_.size();
    values_[target].push_back(targets_[target].value(label));
  }
  for (int64_t row = 0; row < batch.rows; ++row)
    weights_.push_back(batch.inputs.weights ? batch.inputs.weights.host<const float>()[row] : 1);
}

Norm NormMeter::finish() const {
  Norm norm = {.rows = std::ssize(weights_),
               .targets = std::vector<Norm::OfTarget>(values_.size())};
  if (norm.rows == 0) return norm;
  norm.mean_weight = robust_moments(weights_).mean;
  for (auto&& [target, values, found] : std::views::zip(targets_, values_, norm.targets)) {
    // A batch holds a regression label as a float, in deviations from the mean, so 0 comes back
    // rounded.
    const double zero = target.is_regression() ? 1e-6 * std::abs(target.mean) : 0;
    found.nonzero = std::ranges::count_if(values, [&](double v) { return std::abs(v) > zero; });
    found.mean = static_cast<double>(found.nonzero) / static_cast<double>(norm.rows);
    if (!target.is_regression()) continue;
    const Moments moments = robust_moments(values);
    found.mean = moments.mean;
    found.deviation = moments.deviation;
  }
  return norm;
}

bool Departures::one_class(size_t label) const {
  const double rate = night.targets[label].mean;
  const double lacking = std::abs(usual.targets[label].mean - rate);
  return (rate == 0 || rate == 1) &&
         least_share(lacking, usual.rows) * static_cast<double>(night.rows) >= kFewestValues;
}

bool Departures::mirrored_rate(size_t label) const {
  const double then = usual.targets[label].mean;
  const double now = night.targets[label].mean;
  const double error = 0.5 / std::sqrt(static_cast<double>(std::min(usual.rows, night.rows)));
  const double jump = std::abs(now - then);
  return jump > 0.3 + 3 * error && std::abs(now - (1 - then)) < jump / 4;
}

bool Departures::other_rate(size_t label) const {
  constexpr double kTolerance = 10;
  const auto differ = [&](double then, double now) {
    return least_share(then, usual.rows) > kTolerance * greatest_share(now, night.rows) ||
           least_share(now, night.rows) > kTolerance * greatest_share(then, usual.rows);
  };
  const double then = usual.targets[label].mean;
  const double now = night.targets[label].mean;
  return differ(then, now) || differ(1 - then, 1 - now);
}

bool Departures::other_scale(size_t target) const {
  const Norm::OfTarget& then = usual.targets[target];
  const Norm::OfTarget& now = night.targets[target];
  // At least this share of the usual values is not 0. It tells how many a night of zeros lacks.
  const double filled = std::max(1 / (1 + std::pow(then.deviation / then.mean, 2)), 1e-3);
  const double tolerance = scale_tolerance(std::min(
      static_cast<double>(usual.rows),
      std::fmax(static_cast<double>(now.nonzero), filled * static_cast<double>(night.rows))));
  return far_apart(then.deviation, now.deviation, tolerance) ||
         std::abs(then.mean - now.mean) > tolerance * std::max(then.deviation, now.deviation);
}

bool Departures::other_weights() const {
  return far_apart(usual.mean_weight, night.mean_weight,
                   scale_tolerance(static_cast<double>(std::min(usual.rows, night.rows))));
}

std::vector<std::string> Departures::emptied_columns() const {
  constexpr double kFewestLost = 200;
  std::vector<std::string> columns;
  for (const auto& [column, empty] : night.missing) {
    const auto then = usual.missing.find(column);
    const double filled = then == usual.missing.end() ? 0 : 1 - then->second;
    if (filled * static_cast<double>(night.rows) >= kFewestLost && 20 * (1 - empty) < filled)
      columns.push_back(column);
  }
  return columns;
}

}  // namespace spate
