#include "spate/job/run/gate.h"

#include <algorithm>
#include <ranges>

#include "spate/job/reporting/importance_sample.h"
#include "spate/job/run/open.h"

namespace spate {
namespace {

constexpr int64_t kRowsToJudge = 1 << 15;
// A finding has to stand this many standard errors clear of its bar.
constexpr double kErrors = 3;

RowSample sample_of(Dataset& data, const Schema& schema, Allocator& allocator,
                    NormMeter* meter = nullptr) {
  RowSample sample(schema, kRowsToJudge, allocator);
  const std::unique_ptr<Reader> rows = data.sample_rows(schema, kScoringBatch);
  rows->start({});
  while (const std::optional<Batch> batch = rows->next()) {
    if (batch->rows == 0) continue;
    sample.add(*batch);
    if (meter != nullptr) meter->add(*batch);
  }
  sample.finish();
  return sample;
}

std::string weight_column_of(const Schema& schema) {
  const SchemaColumn* column = schema.find(SchemaColumn::Kind::kWeight);
  return column != nullptr ? column->name : "";
}

}  // namespace

Gate::Gate(const BaseModel& base, Schema schema, const Options& options, Dataset& data,
           Dataset* valid, Runtime& runtime, std::stop_token stop)
    : base_(base),
      schema_(std::move(schema)),
      runtime_(runtime),
      stop_(std::move(stop)),
      usual_(base.card.norms()),
      skills_(schema_.targets.size()) {
  const Span span(runtime.tracer(), "check the input");
  const ModelCard& model = base.card;

  NormMeter meter(schema_);
  rows_.emplace(sample_of(data, schema_, runtime.allocator(), &meter));
  if (valid != nullptr) valid_rows_.emplace(sample_of(*valid, schema_, runtime.allocator()));
  night_ = meter.finish();
  for (auto&& [found, rate] : std::views::zip(night_.targets, data.counted_rates(schema_)))
    found.mean = rate.value_or(found.mean);
  for (const auto& share : data.missing_shares(schema_)) night_.missing.insert(share);

  // What the user has changed on purpose is not compared.
  for (Norm& usual : usual_) {
    if (weight_column_of(schema_) != weight_column_of(model.schema))
      usual.mean_weight = night_.mean_weight;
    for (const std::string& name : options.input.ignore) {
      if (const SchemaColumn* column = schema_.find(name)) usual.missing[column->name] = 1;
    }
  }
  for (const auto& [now, then] : std::views::zip(schema_.targets, model.schema.targets))
    same_target_.push_back(now.name == then.name && schema_.positive == model.schema.positive);
  same_negative_rate_ = options.negative_rate == model.options.options().negative_rate;
}

Schema Gate::schema_to_train() const {
  Schema schema = schema_;
  Norm trained = usual_.back();
  trained.mean_weight = schema.mean_weight;  // which a slow drift may have left behind
  const Departures departs = {trained, night_};
  if (departs.other_weights() && std::isnormal(night_.mean_weight))
    schema.mean_weight = night_.mean_weight;
  for (auto&& [i, target] : std::views::enumerate(schema.targets)) {
    const Norm::OfTarget& own = night_.targets[i];
    if (!target.is_regression() || !departs.other_scale(i) || !std::isnormal(own.deviation))
      continue;
    target.mean = own.mean;
    target.deviation = own.deviation;
  }
  return schema;
}

std::string Gate::name_of(size_t target) const { return quote(schema_.targets[target].name); }

std::string Gate::check_input() {
  const Span span(runtime_.tracer(), "check the input");
  const auto [scored, profile] =
      score_sample(*rows_, schema_, base_.reader, base_.card, runtime_, stop_);
  rows_.reset();
  night_.unseen = profile.coverage.unseen;
  night_.magnitudes = profile.magnitudes;
  for (auto&& [skill, target, rows] : std::views::zip(skills_, night_.targets, scored)) {
    skill = skill_of(rows);
    target.skill = skill.value;
  }

  if (std::string cause = one_class_label(); !cause.empty()) return cause;
  if (std::string cause = inverted_label(); !cause.empty()) return cause;
  const auto fits = [&](const Norm& usual) { return departure_from(usual).empty(); };
  return std::ranges::any_of(usual_, fits) ? "" : departure_from(usual_.back());
}

std::string Gate::one_class_label() const {
  for (const auto& [i, target] : std::views::enumerate(schema_.targets)) {
    if (target.is_regression() || !Departures{usual_.front(), night_}.one_class(i)) continue;
    return fmt::format("the labels in column {} are all {}, where {:.3g}% are usually positive",
                       name_of(i), night_.targets[i].mean == 0 ? "negative" : "positive",
                       100 * usual_.front().targets[i].mean);
  }
  return "";
}

double Gate::least_skill(size_t target) const {
  // A model that could hardly tell the last night's labels, or claims little of these, is no judge.
  constexpr double kWorthAsking = 0.1;
  constexpr double kModest = 0.3;  // for one whose validation rows gave no figure
  const double shown = usual_.back().targets[target].skill;
  const double expected = std::min(skills_[target].promised, shown == 0 ? kModest : shown);
  return !same_target_[target] || expected < kWorthAsking ? 0 : expected / 3;
}

bool Gate::lacks_skill(size_t target) const {
  const Skill& skill = skills_[target];
  return least_skill(target) > 0 && skill.value + kErrors * skill.error < least_skill(target);
}

std::string Gate::inverted_label() const {
  for (const auto& [i, skill] : std::views::enumerate(skills_)) {
    if (!lacks_skill(i) || skill.value + kErrors * skill.error > -least_skill(i)) continue;
    return fmt::format(
        "the labels in column {} look inverted: the model that is continued has an AUC of {:.2f} "
        "on them",
        name_of(i), (1 + skill.value) / 2);
  }
  return "";
}

std::string Gate::departure_from(const Norm& usual) const {
  const Departures departs = {usual, night_};
  for (const auto& [i, target] : std::views::enumerate(schema_.targets)) {
    const Norm::OfTarget& now = night_.targets[i];
    const Norm::OfTarget& then = usual.targets[i];
    const bool compares_rate = !target.is_regression() && same_target_[i] && same_negative_rate_;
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
          "the amounts in column {} are on another scale: their mean is {:.4g} and their deviation "
          "{:.4g}, where those are usually {:.4g} and {:.4g}",
          name_of(i), now.mean, now.deviation, then.mean, then.deviation);
    }
  }
  if (departs.other_weights()) {
    return fmt::format(
        "the weights in column {} are on another scale: their mean is {:.4g}, and usually {:.4g}",
        quote(weight_column_of(schema_)), night_.mean_weight, usual.mean_weight);
  }
  for (const std::string& column : departs.emptied_columns()) {
    if (!matters(column, usual)) continue;
    if (schema_.find(column)->is_dropped()) {
      return fmt::format(
          "column {}, which the model relies on, is gone. If it is meant to be, name it in "
          "--ignore",
          quote(column));
    }
    return fmt::format(
        "column {}, which the model relies on, is empty in {:.3g}% of the rows, and usually in "
        "{:.3g}%",
        quote(column), 100 * night_.missing.at(column), 100 * usual.missing.at(column));
  }
  return "";
}

// By its importance if that was measured well enough, and otherwise by how the base does without
// it.
bool Gate::matters(const std::string& column, const Norm& usual) const {
  constexpr double kLeastRise = 0.004;
  static constexpr double kLeastFall = 0.02;
  const auto& importance = base_.card.reference.importance;
  if (const auto found = importance.find(column); found != importance.end()) {
    const auto& [rise, error] = found->second;
    if (schema_.find(column)->is_dropped() && rise > std::max(kLeastRise, error)) return true;
    if (std::abs(rise - kLeastRise) > 2 * error) return rise > kLeastRise;
  }
  return std::ranges::any_of(std::views::zip(skills_, usual.targets), [](const auto& pair) {
    const auto& [now, then] = pair;
    return now.value + std::max(kLeastFall, now.error) < then.skill;
  });
}

// Where the world has changed the base has no skill either, but then the new model has some.
bool Gate::looks_shifted(size_t target, const KeptModel& kept, Importance rise) const {
  const Skill& before = skills_[target];
  const Quality& quality = of_target(kept.quality, target);
  const double after = skill_shown_by(quality);
  // Those rows may be as strange to both models. It takes harm to tell against the night.
  if (valid_rows_)
    return lacks_skill(target) && rise.rise > kErrors * rise.error && after < least_skill(target);
  if (lacks_skill(target)) return after - 2 * before.error <= least_skill(target);

  // A base that soon goes stale is no judge, but the figure of its own run is.
  const double usual = skill_shown_by(of_target(base_.card.result.kept.quality, target));
  const auto sampled = static_cast<double>(std::min(night_.rows, kRowsToJudge));
  const double error =
      before.error * std::sqrt(std::max(1.0, sampled / static_cast<double>(quality.rows)));
  return same_target_[target] && quality.tells_models_apart() &&
         std::abs(before.value) < kErrors * before.error && std::abs(after) < kErrors * error &&
         after + kErrors * error < usual / 2;
}

std::string Gate::check_model(const ModelReader& trained, const ModelCard& record) {
  const Span span(runtime_.tracer(), "check the model");
  std::vector<Importance> rises(skills_.size());
  std::vector<double> skill_lost(skills_.size());
  if (valid_rows_) {
    // A stop request has to wait: the run is over, and has no checkpoint of its end.
    const auto before =
        score_sample(*valid_rows_, schema_, base_.reader, base_.card, runtime_, {}).targets;
    const auto after = score_sample(*valid_rows_, schema_, trained, record, runtime_, {}).targets;
    for (size_t i = 0; i < rises.size(); ++i) {
      rises[i] = rise_in_loss(before[i], after[i]);
      skill_lost[i] = skill_of(before[i]).value - skill_of(after[i]).value;
    }
  }

  const KeptModel& kept = record.result.kept;
  for (const auto& [i, target] : std::views::enumerate(schema_.targets)) {
    const Quality& quality = of_target(kept.quality, i);
    const auto [rise, error] = rises[i];
    if (looks_shifted(i, kept, rises[i])) {
      return fmt::format(
          "the labels in column {} look shifted against their rows, or a column that explains them "
          "is broken: the model that is continued has an AUC of {:.2f} on them, and training did "
          "not learn them either",
          name_of(i), (1 + skills_[i].value) / 2);
    }
    // A rate that drifts raises the loss too, but leaves the ranking as good.
    const double bar = skill_lost[i] < 0.01 ? 0.1 : target.is_regression() ? 0.02 : 0.01;
    if (rise > bar && rise > kErrors * error) {
      return fmt::format(
          "the new model is clearly worse on --valid than the one that it continues: its loss on "
          "column {} is greater by {:.1f}% of that of a constant score",
          name_of(i), 100 * rise);
    }
    // Positives may be too rare for the sample to miss them, but this figure is of every row.
    Norm all = night_;
    all.rows = quality.rows;
    if (kept.validation == Validation::kProgressive && !target.is_regression() && !quality.auc &&
        Departures{usual_.front(), all}.one_class(i)) {
      return fmt::format("the labels in column {} are all of one class", name_of(i));
    }
  }
  return "";
}

// After a forced night that did not fit, the next may be like it or like those before.
std::vector<Norm> Gate::norms() const {
  if (!one_class_label().empty()) return usual_;
  for (Norm usual : usual_ | std::views::reverse) {
    if (!departure_from(usual).empty()) continue;
    usual.follow(night_);
    return {usual};
  }
  return {usual_.front(), night_};
}

}  // namespace spate
