// The eval command.

#include <nlohmann/json.hpp>

#include <filesystem>

#include "spate/assess/assessor.h"
#include "spate/io/input/encode/labels.h"
#include "spate/io/model/draft.h"
#include "spate/io/model/own_file.h"
#include "spate/job/commands.h"
#include "spate/job/recommend/list_eval.h"
#include "spate/job/recommend/loaded_recommender.h"
#include "spate/job/reporting/importance_sample.h"
#include "spate/job/reporting/summary.h"
#include "spate/job/run/out_path.h"
#include "spate/job/run/scoring.h"

namespace spate {
namespace {

constexpr int64_t kRowsToPermute = 1 << 15;
constexpr ImportanceSample::Effort kEffortOfEval = {.scorings = 1 << 21};

struct Measured {
  Assessment assessment;
  Coverage coverage;
  int64_t bad_rows = 0;
  nlohmann::json skipped;  // which those are; on the ranks that read
};

// Groups, slices and a sample each need all the rows in one place. For those the first rank reads
// alone, and the others hold their parts of the table. `sample` may be null.
Measured measure(Scoring& scoring, const Schema& schema, RowSample* sample) {
  const Options& options = scoring.options();
  Communicator& ranks = scoring.runtime().ranks();
  const bool shared =
      options.group.empty() && options.by.empty() && options.report.empty() && !schema.ranks();
  Assessor assessor(schema, options.group, options.by);

  std::optional<Dataset> data;
  if (shared || ranks.rank().is_first()) data = scoring.open(shared ? ranks : alone());
  if (data && !data->can_reread() && !options.baseline.empty()) {
    throw InputError(
        "--baseline has to read the input twice, which a pipe does not allow. Save it to a file.");
  }
  const std::unique_ptr<Reader> rows =
      data ? data->labelled_rows(schema, kScoringBatch, assessor.keep())
           : std::make_unique<NoRows>();
  const auto take = [&](const Step& step) {
    assessor.add(step.batch, step.rows, step.outcomes);
    if (sample != nullptr) sample->add(step.batch);
  };
  scoring.run(*rows, take, /*show_inputs=*/true);

  Measured measured = {.coverage = assessor.coverage_meter().coverage(ranks)};
  if (data) measured.skipped = data->share_findings().at("rows");
  measured.bad_rows = ranks.gather(data ? data->bad_rows() : 0).front();
  const Metrics all = RankGroup(ranks).sum(assessor.metrics());
  measured.assessment = std::move(assessor).finish(all);
  return measured;
}

// Figures compare only if both models take the rows' labels and weights to be the same.
Schema judged_like(const Schema& model, Schema baseline) {
  using enum SchemaColumn::Kind;
  if (!model.positive.empty()) {
    baseline.positive = model.positive;
    baseline.negative = model.negative;
  }
  const SchemaColumn* weight = model.find(kWeight);
  for (SchemaColumn& column : baseline.columns) {
    if (column.kind == kWeight) column.kind = kIgnored;
    if (weight != nullptr && column.name == weight->name && column.kind == kIgnored)
      column.kind = kWeight;
  }
  if (weight != nullptr && baseline.find(kWeight) == nullptr) baseline.columns.push_back(*weight);
  if (model.ranks() && !baseline.ranks()) baseline.columns.push_back(*model.find(kGroup));
  return baseline;
}

// For each of the model's targets, the baseline's that is read from the same column, if any.
using TargetMatches = std::vector<std::optional<size_t>>;

TargetMatches match_targets(const Scoring& model, const Scoring& baseline) {
  const Options& options = model.options();
  const std::vector<Target> theirs = input::targets_as_named(baseline.schema(), options.input);
  TargetMatches matches;
  for (const Target& own : input::targets_as_named(model.schema(), options.input)) {
    const auto same = std::ranges::find_if(theirs, [&](const Target& other) {
      return input::fold(other.name) == input::fold(own.name) &&
             other.is_regression() == own.is_regression();
    });
    matches.emplace_back();
    if (same != theirs.end()) matches.back() = same - theirs.begin();
  }
  if (std::ranges::any_of(matches, [](const auto& match) { return match.has_value(); }))
    return matches;
  throw InputError(
      "--baseline {} predicts {}, which this model does not. If one column goes by two names, give "
      "its name in these rows with --label or --regress.",
      options.baseline, quote(theirs.front().name));
}

void put_in_models_order(Assessment& baseline, const TargetMatches& matches,
                         std::span<const Target> targets) {
  const auto reorder = [&](Quality& all) {
    std::vector<Quality> picked(matches.size());
    for (size_t i = 0; i < matches.size(); ++i) {
      if (matches[i]) picked[i] = of_target(all, *matches[i]);
      picked[i].others.clear();
    }
    all = picked.front();
    all.others.assign(picked.begin() + 1, picked.end());
    all.name_after(targets);
  };
  reorder(baseline.quality);
  for (Slicing& slicing : baseline.slicings) {
    for (Slice& slice : slicing.slices) reorder(slice.quality);
  }
  if (baseline.grouped.empty()) return;
  const std::vector<Grouped> theirs = std::exchange(baseline.grouped, {});
  for (const auto& match : matches) baseline.grouped.push_back(match ? theirs[*match] : Grouped());
}

// It is gone before the model's own table is loaded.
Measured measure_baseline(const Scoring& model, Settings settings, Observer& observer,
                          Communicator& ranks) {
  Scoring baseline(model.options().baseline, settings.set("trace", {""}).give_model(nullptr),
                   observer, ranks);
  const TargetMatches matches = match_targets(model, baseline);
  Measured measured = measure(baseline, judged_like(model.schema(), baseline.schema()), nullptr);
  put_in_models_order(measured.assessment, matches, model.schema().targets);
  return measured;
}

OwnFile checked_report_file(const Options& options) {
  const std::string& path = options.report;
  refuse_to_write_in_data("--report", path, options.data);
  std::error_code absent;
  // So that a link keeps pointing at the file.
  OwnFile file(std::filesystem::weakly_canonical(std::filesystem::absolute(path), absent),
               kReportOpening);
  if (file.is_taken()) {
    throw InputError("--report would replace {}, which is not a report. Choose another name.",
                     path);
  }
  if (!is_directory(file.path().parent_path(), absent)) {
    throw InputError("--report names {}, in a folder that does not exist. Make it first.", path);
  }
  require_writable_file(file.path(), path);
  return file;
}

void check_group(const Scoring& scoring) {
  if (scoring.options().group.empty() || !scoring.schema().target_names(false).empty()) return;
  throw InputError(
      "--group gives the AUC of a label, and this model has only regression targets. For its "
      "figures on "
      "each value of a column, use --by.");
}

EvalResult eval_lists(const std::string& model, const Settings& settings, Observer& observer) {
  const Options options = settings.options();
  std::optional<OwnFile> page;
  if (!options.report.empty()) page = checked_report_file(options);
  EvalResult result = eval_recommender(model, settings, observer);
  if (!page) return result;
  result.report = options.report;
  Allocator allocator;
  page->write(report::eval_page(facts_of(summarise(open_model(model, settings), model, allocator)),
                                options.data, result));
  return result;
}

}  // namespace

EvalResult eval(const std::string& model, const Settings& settings, Observer& observer,
                Communicator& ranks) {
  require_same_settings(settings, ranks);
  if (is_recommender(model, settings))
    return ranks.rank().is_first() ? eval_lists(model, settings, observer) : EvalResult();
  for (const char* name : {"history", "top", "repeat"}) {
    if (settings.has(name)) throw InputError("--{} is for a recommender. Leave it out.", name);
  }
  Scoring scoring(model, settings, observer, ranks);
  const Options& options = scoring.options();
  const Schema& schema = scoring.schema();
  Allocator& allocator = scoring.runtime().allocator();
  check_group(scoring);
  std::optional<OwnFile> page;
  if (!options.report.empty() && ranks.rank().is_first()) page = checked_report_file(options);

  std::optional<Measured> baseline;
  if (!options.baseline.empty()) baseline = measure_baseline(scoring, settings, observer, ranks);
  const auto sample = std::make_shared<RowSample>(schema, kRowsToPermute, allocator);
  const Measured own = measure(scoring, schema, page ? sample.get() : nullptr);
  if (baseline && baseline->skipped != own.skipped) {
    throw InputError(
        "the model and --baseline read different columns and so skip different bad rows, which "
        "leaves their figures unlike. Correct or remove those rows.");
  }

  scoring.notice_drift();

  EvalResult result = {own.assessment, own.bad_rows,
                       options.group,  feature_names(schema),
                       own.coverage,   scoring.card().norms().back().coverage()};
  if (baseline) result.baseline = EvalResult::Baseline{baseline->assessment, options.baseline};
  if (options.report.empty()) return result;

  sample->finish();
  const ImportanceSample importance(sample, schema, scoring.saved().dense(allocator),
                                    scoring.table(), allocator);
  result.report = options.report;
  if (!page) return result;
  result.findings = importance.permute(scoring.card().recipe(), /*negative_weight=*/1,
                                       kEffortOfEval, scoring.runtime(), observer.stop_token());
  page->write(report::eval_page(facts_of(summarise(scoring.saved(), model, allocator)),
                                options.data, result));
  return result;
}

}  // namespace spate
