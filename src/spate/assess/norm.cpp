#include "spate/assess/norm.h"

#include <fmt/format.h>

#include <algorithm>
#include <cmath>
#include <optional>
#include <ranges>

#include "spate/assess/skill.h"
#include "spate/base/text.h"
#include "spate/io/input/encode/number_coder.h"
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

template <class Map>
std::optional<typename Map::mapped_type> of_column(const Map& map, const SchemaColumn& column) {
  const auto found = map.find(column.name);
  return found == map.end() ? std::nullopt : std::optional(found->second);
}

// Whether so many trials, each with the chance `usual`, would hardly ever reach `share`. By
// Chernoff's bound they do so with a chance under exp(-trials * KL(share, usual)).
bool is_beyond_chance(double share, double usual, int64_t trials) {
  constexpr double kLeastSurprise = 8;  // 1 in 3,000
  const auto term = [](double p, double q) { return p > 0 ? p * std::log(p / q) : 0; };
  const double divergence = term(share, usual) + term(1 - share, 1 - usual);
  return share > usual && static_cast<double>(trials) * divergence > kLeastSurprise;
}

// The candidates of one user tell no more of that user's columns than one row does. So the rows
// count as the fewest IDs that they have in any column that had many in training.
int64_t independent_rows(const Schema& schema, const Profile& found) {
  constexpr int64_t kManyIds = 100;
  int64_t rows = found.rows;
  for (const SchemaColumn& column : schema.columns) {
    const int64_t ids = of_column(found.distinct_ids, column).value_or(0);
    if (ids > 0 && column.distinct >= kManyIds) rows = std::min(rows, ids);
  }
  return rows;
}

// For a model that was never validated. New IDs come no faster than they did over the whole of the
// schema's sample.
double most_unseen_by_schema(const Schema& schema, const SchemaColumn& column) {
  const double ids =
      static_cast<double>(schema.sampled_rows) * (1 - column.missing_share) * column.mean_length;
  return ids > 0 ? static_cast<double>(column.distinct) / ids : 1;
}

// One column against one norm. Each check gives what is amiss, or "".
struct ColumnDrift {
  const Schema& schema;
  const SchemaColumn& column;
  const Norm& usual;
  const Profile& found;
  int64_t independent_rows;

  std::string describe() const {
    if (std::string text = more_missing(); !text.empty()) return text;
    return column.kind == SchemaColumn::Kind::kId ? more_unseen() : other_scale();
  }

  std::string more_missing() const {
    constexpr double kLeastChance = 1e-4;
    const double now = of_column(found.coverage.missing, column).value_or(0);
    const double then = of_column(usual.missing, column).value_or(1);
    const bool emptied = now - then > 0.05 && 20 * (1 - now) < 1 - then;
    if (!emptied && now - then < 0.3) return "";
    if (!is_beyond_chance(now, std::max(then, kLeastChance), independent_rows)) return "";
    return fmt::format("is missing in {:.0f}% of the rows, against {:.0f}% in training", 100 * now,
                       100 * then);
  }

  // Most of a day's news is new, so it takes the loss of nearly all the known IDs. And one or two
  // new values, such as today's date, are no surprise even where training met none.
  std::string more_unseen() const {
    constexpr double kLeastChance = 0.05;
    const double now = of_column(found.coverage.unseen, column).value_or(0);
    const std::optional<double> measured = of_column(usual.unseen, column);
    const double then = measured.value_or(most_unseen_by_schema(schema, column));
    if (now - then < 0.2 || 10 * (1 - now) > 1 - then) return "";
    const int64_t ids = of_column(found.distinct_ids, column).value_or(0);
    if (!is_beyond_chance(now, std::max(then, kLeastChance), ids)) return "";
    return fmt::format(
        "has {:.0f}% unseen IDs, against {}{:.0f}% in training. They are new or spelt another way, "
        "so the scores make no use of them",
        100 * now, measured ? "" : "at most ", 100 * then);
  }

  // Another unit moves the small values and the large ones alike. A slice of the usual rows, such
  // as the dearest items, moves only one end.
  std::string other_scale() const {
    constexpr int64_t kFewestRows = 10;
    const std::optional<Magnitudes> now = of_column(found.magnitudes, column);
    const std::optional<Magnitudes> then = of_column(usual.magnitudes, column);
    if (!now || !then || (now->low == now->high && independent_rows < kFewestRows)) return "";
    const bool larger = is_far_above(*now, *then);
    if (!larger && !is_far_above(*then, *now)) return "";
    return fmt::format(
        "is on another scale: its numbers are far {} than in training. Check their unit",
        larger ? "larger" : "smaller");
  }

  bool is_far_above(const Magnitudes& upper, const Magnitudes& lower) const {
    if (upper.low - lower.low >= 1 && upper.high - lower.high >= 1) return true;
    // Numbers of a narrow range are clamped before they have grown tenfold. But a clock, or the
    // number of the month, leaves its range too: by a small factor, or from among few values.
    constexpr int64_t kManyValues = 32;
    constexpr double kLeastFactor = 1.5;
    constexpr double kLeastDeviations = 4;
    const NumberScale& scale = column.scales.back();
    const double above = std::pow(10, upper.low);
    const double below = std::pow(10, lower.high);
    const double gap = input::compress(above, scale.unit) - input::compress(below, scale.unit);
    return column.distinct >= kManyValues && above >= kLeastFactor * below &&
           gap >= kLeastDeviations * scale.deviation;
  }
};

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

std::vector<std::string> describe_drift(const Schema& schema, std::span<const Norm> norms,
                                        const Profile& found) {
  constexpr int64_t kMostNotices = 5;
  if (found.rows < kFewestRowsForDrift) return {};

  const int64_t rows = independent_rows(schema, found);
  std::vector<std::string> notices;
  for (const SchemaColumn& column : schema.columns) {
    const auto against = [&](const Norm& usual) {
      return ColumnDrift{schema, column, usual, found, rows}.describe();
    };
    if (column.is_dropped() || std::ranges::any_of(norms, &std::string::empty, against)) continue;
    notices.push_back(fmt::format("column {} {}", quote(column.name), against(norms.back())));
  }
  if (const int64_t more = std::ssize(notices) - kMostNotices; more > 1) {
    notices.resize(kMostNotices);
    notices.push_back(
        fmt::format("{} more columns are far from training's too", format_count(more)));
  }
  return notices;
}

}  // namespace spate
