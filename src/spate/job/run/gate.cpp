#include "spate/job/run/gate.h"

#include <algorithm>
#include <ranges>

#include "spate/job/reporting/importance_sample.h"
#include "spate/job/run/open.h"

namespace spate {
namespace {

constexpr int64_t kRowsToJudge = 1 << 15;
constexpr double kErrors = InputChecks::kErrors;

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

}  // namespace

Gate::Gate(const BaseModel& base, Schema schema, const Options& options, Dataset& data,
           Dataset* valid, Runtime& runtime, std::stop_token stop)
    : base_(base),
      schema_(std::move(schema)),
      runtime_(runtime),
      stop_(std::move(stop)),
      input_{schema_, base.card.reference.importance, base.card.norms()} {
  const Span span(runtime.tracer(), "check the input");
  const ModelCard& model = base.card;

  NormMeter meter(schema_);
  rows_.emplace(sample_of(data, schema_, runtime.allocator(), &meter));
  if (valid != nullptr) valid_rows_.emplace(sample_of(*valid, schema_, runtime.allocator()));
  input_.night = meter.finish();
  for (auto&& [found, rate] : std::views::zip(input_.night.targets, data.counted_rates(schema_)))
    found.mean = rate.value_or(found.mean);
  for (const auto& share : data.missing_shares(schema_)) input_.night.missing.insert(share);

  // What the user has changed on purpose is not compared.
  for (Norm& usual : input_.norms) {
    if (weight_column_of(schema_) != weight_column_of(model.schema))
      usual.mean_weight = input_.night.mean_weight;
    for (const std::string& name : options.input.ignore) {
      if (const SchemaColumn* column = schema_.find(name)) usual.missing[column->name] = 1;
    }
  }
  for (auto&& [same, now, then] :
       std::views::zip(input_.same_target, schema_.targets, model.schema.targets))
    same = now.name == then.name && schema_.positive == model.schema.positive;
  input_.same_negative_rate = options.negative_rate == model.options.options().negative_rate;
}

Schema Gate::schema_to_train() const {
  Schema schema = schema_;
  Norm trained = input_.norms.back();
  trained.mean_weight = schema.mean_weight;  // which a slow drift may have left behind
  const Departures departs = {trained, input_.night};
  if (departs.other_weights() && std::isnormal(input_.night.mean_weight))
    schema.mean_weight = input_.night.mean_weight;
  for (auto&& [i, target] : std::views::enumerate(schema.targets)) {
    const Norm::OfTarget& own = input_.night.targets[i];
    if (!target.is_regression() || !departs.other_scale(i) || !std::isnormal(own.deviation))
      continue;
    target.mean = own.mean;
    target.deviation = own.deviation;
  }
  return schema;
}

std::string Gate::check_input() {
  const Span span(runtime_.tracer(), "check the input");
  const auto [scored, profile] =
      score_sample(*rows_, schema_, base_.reader, base_.card, runtime_, stop_);
  rows_.reset();
  input_.night.unseen = profile.coverage.unseen;
  input_.night.magnitudes = profile.magnitudes;
  for (auto&& [skill, target, rows] :
       std::views::zip(input_.skills, input_.night.targets, scored)) {
    skill = skill_of(rows);
    target.skill = skill.value;
  }

  return input_.cause();
}

// Where the world has changed the base has no skill either, but then the new model has some.
bool Gate::looks_shifted(size_t target, const KeptModel& kept, Importance rise) const {
  const Skill& before = input_.skills[target];
  const Quality& quality = of_target(kept.quality, target);
  const double after = skill_shown_by(quality);
  // Those rows may be as strange to both models. It takes harm to tell against the night.
  if (valid_rows_)
    return input_.lacks_skill(target) && rise.rise > kErrors * rise.error &&
           after < input_.least_skill(target);
  if (input_.lacks_skill(target)) return after - 2 * before.error <= input_.least_skill(target);

  // A base that soon goes stale is no judge, but the figure of its own run is.
  const double usual = skill_shown_by(of_target(base_.card.result.kept.quality, target));
  const auto sampled = static_cast<double>(std::min(input_.night.rows, kRowsToJudge));
  const double error =
      before.error * std::sqrt(std::max(1.0, sampled / static_cast<double>(quality.rows)));
  return input_.same_target[target] && quality.tells_models_apart() &&
         std::abs(before.value) < kErrors * before.error && std::abs(after) < kErrors * error &&
         after + kErrors * error < usual / 2;
}

std::string Gate::check_model(const ModelReader& trained, const ModelCard& record) {
  const Span span(runtime_.tracer(), "check the model");
  std::vector<Importance> rises(input_.skills.size());
  std::vector<double> skill_lost(input_.skills.size());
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
          input_.name_of(i), (1 + input_.skills[i].value) / 2);
    }
    // A rate that drifts raises the loss too, but leaves the ranking as good.
    const double bar = skill_lost[i] < 0.01 ? 0.1 : target.is_regression() ? 0.02 : 0.01;
    if (rise > bar && rise > kErrors * error) {
      return fmt::format(
          "the new model is clearly worse on --valid than the one that it continues: its loss on "
          "column {} is greater by {:.1f}% of that of a constant score",
          input_.name_of(i), 100 * rise);
    }
    // Positives may be too rare for the sample to miss them, but this figure is of every row.
    Norm all = input_.night;
    all.rows = quality.rows;
    if (kept.validation == Validation::kProgressive && !target.is_regression() && !quality.auc &&
        Departures{input_.norms.front(), all}.one_class(i)) {
      return fmt::format("the labels in column {} are all of one class", input_.name_of(i));
    }
  }
  return "";
}

}  // namespace spate
