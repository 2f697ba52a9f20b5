#include "spate/assess/input_checks.h"

#include <algorithm>
#include <ranges>

#include "spate/base/text.h"

namespace spate {

std::string weight_column_of(const Schema& schema) {
  const SchemaColumn* column = schema.find(SchemaColumn::Kind::kWeight);
  return column != nullptr ? column->name : "";
}

std::string InputChecks::name_of(size_t target) const { return quote(schema.targets[target].name); }

std::string InputChecks::cause() const {
  if (std::string cause = one_class_label(); !cause.empty()) return cause;
  if (std::string cause = inverted_label(); !cause.empty()) return cause;
  const auto fits = [&](const Norm& usual) { return departure_from(usual).empty(); };
  return std::ranges::any_of(norms, fits) ? "" : departure_from(norms.back());
}

std::string InputChecks::one_class_label() const {
  for (const auto& [i, target] : std::views::enumerate(schema.targets)) {
    if (target.is_regression() || !Departures{norms.front(), night}.one_class(i)) continue;
    return fmt::format("the labels in column {} are all {}, where {:.3g}% are usually positive",
                       name_of(i), night.targets[i].mean == 0 ? "negative" : "positive",
                       100 * norms.front().targets[i].mean);
  }
  return "";
}

double InputChecks::least_skill(size_t target) const {
  // A model that could hardly tell the last night's labels, or claims little of these, is no judge.
  constexpr double kWorthAsking = 0.1;
  constexpr double kModest = 0.3;  // for one whose validation rows gave no figure
  const double shown = norms.back().targets[target].skill;
  const double expected = std::min(skills[target].promised, shown == 0 ? kModest : shown);
  return !same_target[target] || expected < kWorthAsking ? 0 : expected / 3;
}

bool InputChecks::lacks_skill(size_t target) const {
  const Skill& skill = skills[target];
  return least_skill(target) > 0 && skill.value + kErrors * skill.error < least_skill(target);
}

std::string InputChecks::inverted_label() const {
  for (const auto& [i, skill] : std::views::enumerate(skills)) {
    if (!lacks_skill(i) || skill.value + kErrors * skill.error > -least_skill(i)) continue;
    return fmt::format(
        "the labels in column {} look inverted: the model that is continued has an AUC of {:.2f} "
        "on them",
        name_of(i), (1 + skill.value) / 2);
  }
  return "";
}

std::string InputChecks::departure_from(const Norm& usual) const {
  const Departures departs = {usual, night};
  for (const auto& [i, target] : std::views::enumerate(schema.targets)) {
    const Norm::OfTarget& now = night.targets[i];
    const Norm::OfTarget& then = usual.targets[i];
    const bool compares_rate = !target.is_regression() && same_target[i] && same_negative_rate;
    if (compares_rate && departs.mirrored_rate(i)) {
      return fmt::format(
          "the labels in column {} look inverted: {:.3g}% are positive, where {:.3g}% usually are",
          name_of(i), 100 * now.mean, 100 * then.mean);
    }
    if (compares_rate && departs.other_rate(i)) {
      return fmt::format(
          "{:.3g}% of the labels in column {} are positive, where {:.3g}% usually are",
          100 * now.mean, name_of(i), 100 * then.mean);
    }
    if (target.is_regression() && departs.other_scale(i)) {
      return fmt::format(
          "the targets in column {} are on another scale: their mean is {:.4g} and their deviation "
          "{:.4g}, where those are usually {:.4g} and {:.4g}",
          name_of(i), now.mean, now.deviation, then.mean, then.deviation);
    }
  }
  if (departs.other_weights()) {
    return fmt::format(
        "the weights in column {} are on another scale: their mean is {:.4g}, and usually {:.4g}",
        quote(weight_column_of(schema)), night.mean_weight, usual.mean_weight);
  }
  for (const std::string& column : departs.emptied_columns()) {
    if (!matters(column, usual)) continue;
    if (schema.find(column)->is_dropped()) {
      return fmt::format(
          "column {}, which the model relies on, is gone. If it is meant to be, name it in "
          "--ignore",
          quote(column));
    }
    return fmt::format(
        "column {}, which the model relies on, is empty in {:.3g}% of the rows, and usually in "
        "{:.3g}%",
        quote(column), 100 * night.missing.at(column), 100 * usual.missing.at(column));
  }
  return "";
}

// By its importance if that was measured well enough, and otherwise by how the base does without
// it.
bool InputChecks::matters(const std::string& column, const Norm& usual) const {
  constexpr double kLeastRise = 0.004;
  static constexpr double kLeastFall = 0.02;
  if (const auto found = importance.find(column); found != importance.end()) {
    const auto& [rise, error] = found->second;
    if (schema.find(column)->is_dropped() && rise > std::max(kLeastRise, error)) return true;
    if (std::abs(rise - kLeastRise) > 2 * error) return rise > kLeastRise;
  }
  return std::ranges::any_of(std::views::zip(skills, usual.targets), [](const auto& pair) {
    const auto& [now, then] = pair;
    return now.value + std::max(kLeastFall, now.error) < then.skill;
  });
}

// After a forced night that did not fit, the next may be like it or like those before.
std::vector<Norm> InputChecks::next_norms() const {
  if (!one_class_label().empty()) return norms;
  for (Norm usual : norms | std::views::reverse) {
    if (!departure_from(usual).empty()) continue;
    usual.follow(night);
    return {usual};
  }
  return {norms.front(), night};
}

}  // namespace spate
