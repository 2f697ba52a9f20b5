#include "spate/job/run/resume.h"

#include <fmt/ranges.h>

namespace spate {
namespace {

// Each way in which one run is not the same as another, in words.
std::vector<std::string> differences(const ModelCard& now, const ModelCard& then) {
  std::vector<std::string> found = now.options.changes_from(then.options, Option::Role::kRun);
  if (now.inputs.data != then.inputs.data) found.emplace_back("the training data is not the same");
  if (now.inputs.valid != then.inputs.valid) found.emplace_back("--valid is not the same");
  if (now.inputs.base != then.inputs.base) found.emplace_back("--init-from is not the same model");
  if (now.schema.joins != then.schema.joins)
    found.emplace_back("the tables of --join are not the same");
  if (found.empty() && now.schema != then.schema)
    found.emplace_back("the columns are not the same");
  return found;
}

void check_same_run(const RunContext& run, const ModelCard& stopped) {
  const auto found = differences(run.plan->card, stopped);
  if (found.empty()) return;
  throw InputError(
      "cannot resume: the checkpoint in {} is of another run, since {}. Run it as it was, or "
      "leave out --resume to start afresh.",
      run.options.out, fmt::join(found, ", and "));
}

std::optional<ModelCard> model_to_resume(const Options& options) {
  return options.resume ? ModelCard::find(options.out, Saved::kModel) : std::nullopt;
}

// The mark by which a model knows this whole input as that of one of its runs, if it does.
std::optional<uint64_t> run_in(const Provenance& provenance, Dataset& data) {
  const std::optional<Contents> contents = data.contents();
  if (contents && provenance.has_run(contents->all)) return contents->all;
  if (data.can_reread() && provenance.has_run(data.fingerprint())) return data.fingerprint();
  return std::nullopt;
}

// Whether the model in --out is what the planned run would make.
bool has_finished(RunContext& run, ModelCard published) {
  const std::optional<uint64_t> mark = run_in(published.provenance, run.data);
  if (!mark || !published.provenance.ends_with(*mark)) return false;
  if (published.schema.joins != run.plan->card.schema.joins) return false;
  // The rows are the same, however they are stored now or were read then.
  published.inputs.data = run.plan->card.inputs.data;
  published.schema = run.plan->card.schema;
  ModelCard planned = run.plan->card;
  if (published.format == 1) {  // whose defaults were others
    planned.options = run.given;
    planned.options.fill_from(published.options, Option::Role::kRun);
  }
  return differences(planned, published).empty();
}

// The release that began a run may have had other defaults.
void keep_earlier_defaults(const Options& recorded, Options& options) {
  if (options.model.empty() && recorded.model == "deepfm") options.model = recorded.model;
  if (!options.anneal && !recorded.anneal) options.anneal = 0;
}

// Whether the input is that of a stopped run, and more. Its rows come in another order now.
bool has_outgrown(RunContext& run, const RunInputs& stopped) {
  const std::string base = run.base ? run.base->card.result.kept.digest : "";
  return stopped.base == base && run.data.contents()->rows > stopped.rows &&
         run.data.sketch().share_of(hashes_in_text(stopped.signature)) == 1;
}

// How many rows of the input to leave out, as the base has learnt them.
int64_t rows_to_leave_out(RunContext& run) {
  const std::string& base = run.options.init_from;
  const int64_t all = run.data.contents()->rows;
  const int64_t known = run_in(run.base->card.provenance, run.data) ? all : run.data.known().rows;
  if (known == 0) {
    if (run.base->card.provenance.shares_rows_with(run.data.sketch())) {
      run.observer.notice(fmt::format(
          "{} has been trained on many of these rows, in files that have changed since. It learns "
          "them again, and figures measured on them will look better than they are",
          base));
    }
    return 0;
  }
  const std::string fact =
      known == all ? fmt::format("{} has been trained on these same rows", base)
                   : fmt::format("{} has been trained on {} of these", base, counted(known, "row"));
  if (!run.options.resume) {
    run.observer.notice(fact + ", so figures measured on them will look better than they are");
    return 0;
  }
  if (known == all) throw InputError("{}. To train on them again, leave out --resume.", fact);
  run.observer.notice(
      fmt::format("{}, so it learns only the other {}", fact, format_count(all - known)));
  return known;
}

}  // namespace

std::optional<TrainResult> result_if_learnt(const Options& options,
                                            const std::optional<BaseModel>& base, Dataset& data,
                                            Observer& observer) {
  const std::optional<ModelCard> published = model_to_resume(options);
  if (!published) return std::nullopt;
  const std::optional<uint64_t> mark = run_in(published->provenance, data);
  const bool in_place = base && base->in_place;
  const bool learnt =
      mark ? in_place || !published->provenance.ends_with(*mark)
           : in_place && data.known().rows > 0 && data.known().rows == data.contents()->rows;
  if (!learnt) return std::nullopt;
  observer.notice(fmt::format(
      "{} has already learnt these rows, so there is nothing to resume. To train on them again, "
      "leave out --resume",
      options.out));
  return published->result;
}

std::string nights_at_stake(const Options& options, const std::optional<BaseModel>& base,
                            Dataset& data) {
  const std::optional<ModelCard> published = model_to_resume(options);
  if (!published || (base && base->card.provenance.follows(published->provenance)) ||
      !published->provenance.is_ahead_of(data.sketch()))
    return "";
  return fmt::format(
      "{0} has learnt later nights that this input lacks, and a new model would lose them. To add "
      "the input to it, give --init-from {0}; to replace it, leave out --resume",
      options.out);
}

std::optional<Outcome> prepare_run(RunContext& run, std::optional<ModelReader>& checkpoint,
                                   int format) {
  Dataset& data = run.data;
  const std::optional<ModelCard> published = model_to_resume(run.options);
  std::optional<ModelCard> stopped = checkpoint.transform(
      [&](const ModelReader& saved) { return ModelCard::of(saved, run.options.out); });
  run.publisher.begin();

  if (run.base) {
    data.look_for(run.base->card.provenance.marks());
  } else if (published) {
    data.look_for(published->provenance.marks());
  }
  // What format 1 read as IDs may now be dates or lists that need a flag.
  const bool keeps_schema =
      stopped && stopped->format == 1 && stopped->inputs.data == mark_of(data, 1);
  const ModelCard* earlier = run.base ? &run.base->card : keeps_schema ? &*stopped : nullptr;
  Plan::Start start = {
      .schema = earlier != nullptr ? data.continue_schema(earlier->schema) : data.infer_schema(),
      .format = format};
  if (earlier == nullptr) data.require_both_labels();

  const bool same_data = stopped && stopped->inputs.data == mark_of(data, stopped->format);
  if (same_data) {
    start.format = stopped->format;
    start.known_rows = stopped->inputs.known_rows;
    if (!run.base && start.known_rows > 0 && published &&
        stopped->inputs.base == published->result.kept.digest)
      return ContinueOut();
  } else if (data.can_reread()) {
    if (auto result = result_if_learnt(run.options, run.base, data, run.observer)) {
      if (start.schema.joins != published->schema.joins)
        run.observer.notice("the model keeps its side tables, which are not those of --join");
      return *result;
    }
    const std::string at_stake = nights_at_stake(run.options, run.base, data);
    if (!at_stake.empty() && !run.base && data.known().rows > 0) return ContinueOut();
    run.publisher.reject_for(at_stake);
    if (run.base) start.known_rows = rows_to_leave_out(run);
    if (stopped && has_outgrown(run, stopped->inputs)) {
      run.observer.notice(
          "the input has gained rows since the checkpoint, so the run starts again");
      stopped.reset();
      checkpoint.reset();
    }
  }
  if (start.known_rows > 0) data.leave_out_known();
  if (run.base)
    start.schema = run.publisher.open_gate(data.follow_columns(std::move(start.schema)));
  // The release that began the run may have inferred another.
  if (stopped && (stopped->schema.is_literal() ||
                  (same_data && !run.base && stopped->schema.joins == start.schema.joins))) {
    // Only side tables that have just been read know their items' IDs.
    start.schema.joins = std::exchange(start.schema, stopped->schema).joins;
  }
  if (stopped) {
    const Options recorded = stopped->options.options();
    start.resumed_batch_size = recorded.batch_size;
    keep_earlier_defaults(recorded, run.options);
  } else if (published && published->inputs.data == mark_of(data, published->format)) {
    start.resumed_batch_size = published->options.options().batch_size;
  }
  run.make_plan(std::move(start));

  if (stopped) {
    check_same_run(run, *stopped);
    run.report.recall(*checkpoint);
  } else if (published && data.can_reread() && has_finished(run, *published)) {
    run.observer.notice("this run has already finished, so there is nothing to resume");
    return published->result;
  }
  run.publisher.check_input();
  return std::nullopt;
}

}  // namespace spate
