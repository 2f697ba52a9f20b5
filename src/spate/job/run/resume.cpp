#include "spate/job/run/resume.h"

#include <fmt/ranges.h>

namespace spate {
namespace {

// Each way in which one run is not the same as another, in words.
std::vector<std::string> differences(const Description& now, const Description& then) {
  std::vector<std::string> found = now.options.changes_from(then.options, Option::Role::kRun);
  if (now.inputs.data != then.inputs.data) found.emplace_back("the training data is not the same");
  if (now.inputs.valid != then.inputs.valid) found.emplace_back("--valid is not the same");
  if (now.inputs.base != then.inputs.base) found.emplace_back("--init-from is not the same model");
  if (found.empty() && now.schema != then.schema)
    found.emplace_back("the columns are not the same");
  return found;
}

void check_same_run(const Setup& setup, const Description& stopped) {
  const auto found = differences(setup.plan->description, stopped);
  if (found.empty()) return;
  throw InputError(
      "cannot resume: the checkpoint in {} is of another run, since {}. Run it as it was, or "
      "leave out --resume to start afresh.",
      setup.options.out, fmt::join(found, ", and "));
}

std::optional<Description> model_to_resume(const Options& options) {
  return options.resume ? Description::find(options.out, Saved::kModel) : std::nullopt;
}

// The mark by which a model knows this whole input as that of one of its runs, if it does.
std::optional<uint64_t> run_in(const Provenance& provenance, Dataset& data) {
  const std::optional<Contents> contents = data.contents();
  if (contents && provenance.has_run(contents->all)) return contents->all;
  if (data.can_reread() && provenance.has_run(data.fingerprint())) return data.fingerprint();
  return std::nullopt;
}

// Whether the model in --out is what the planned run would make.
bool has_finished(Setup& setup, Description standing) {
  const std::optional<uint64_t> run = run_in(standing.provenance, setup.data);
  if (!run || !standing.provenance.ends_with(*run)) return false;
  // The rows are the same, however they are stored now or were read then.
  standing.inputs.data = setup.plan->description.inputs.data;
  standing.schema = setup.plan->description.schema;
  return differences(setup.plan->description, standing).empty();
}

TrainResult already_learnt(Setup& setup, const Description& model) {
  setup.observer.notice(fmt::format(
      "{} has already learnt these rows, so there is nothing to resume. To train on them again, "
      "leave out --resume",
      setup.options.out));
  return model.result;
}

// Whether the input is that of a stopped run, and more. Its rows come in another order now.
bool has_outgrown(Setup& setup, const RunInputs& stopped) {
  const std::string base = setup.base ? setup.base->description.result.kept.digest : "";
  return stopped.base == base && setup.data.contents()->rows > stopped.rows &&
         setup.data.sketch().share_of(hashes_in_text(stopped.signature)) == 1;
}

// How many rows of the input to leave out, as the base has learnt them.
int64_t rows_to_leave_out(Setup& setup) {
  const std::string& base = setup.options.init_from;
  const int64_t all = setup.data.contents()->rows;
  const int64_t known =
      run_in(setup.base->description.provenance, setup.data) ? all : setup.data.known().rows;
  if (known == 0) {
    if (setup.base->description.provenance.shares_rows_with(setup.data.sketch())) {
      setup.observer.notice(fmt::format(
          "{} has been trained on many of these rows, in files that have changed since. It learns "
          "them again, and figures measured on them will look better than they are",
          base));
    }
    return 0;
  }
  const std::string fact =
      known == all ? fmt::format("{} has been trained on these same rows", base)
                   : fmt::format("{} has been trained on {} of these", base, counted(known, "row"));
  if (!setup.options.resume) {
    setup.observer.notice(fact + ", so figures measured on them will look better than they are");
    return 0;
  }
  if (known == all) throw InputError("{}. To train on them again, leave out --resume.", fact);
  setup.observer.notice(
      fmt::format("{}, so it learns only the other {}", fact, format_count(all - known)));
  return known;
}

}  // namespace

std::optional<TrainResult> result_if_learnt(Setup& setup) {
  const std::optional<Description> standing = model_to_resume(setup.options);
  if (!standing) return std::nullopt;
  const std::optional<uint64_t> run = run_in(standing->provenance, setup.data);
  const bool in_place = setup.continues_in_place();
  const bool learnt = run ? in_place || !standing->provenance.ends_with(*run)
                          : in_place && setup.data.known().rows > 0 &&
                                setup.data.known().rows == setup.data.contents()->rows;
  return learnt ? std::optional(already_learnt(setup, *standing)) : std::nullopt;
}

std::string nights_at_stake(Setup& setup) {
  const std::optional<Description> standing = model_to_resume(setup.options);
  if (!standing ||
      (setup.base && setup.base->description.provenance.follows(standing->provenance)) ||
      !standing->provenance.is_ahead_of(setup.data.sketch()))
    return "";
  return fmt::format(
      "{0} has learnt later nights that this input lacks, and a new model would lose them. To add "
      "the input to it, give --init-from {0}; to replace it, leave out --resume",
      setup.options.out);
}

std::optional<Outcome> prepare_run(Setup& setup, std::optional<ModelReader>& checkpoint,
                                   int format) {
  Dataset& data = setup.data;
  const std::optional<Description> standing = model_to_resume(setup.options);
  std::optional<Description> stopped = checkpoint.transform(
      [&](const ModelReader& saved) { return Description::of(saved, setup.options.out); });
  setup.publisher.begin();

  if (setup.base) {
    data.look_for(setup.base->description.provenance.marks());
  } else if (standing) {
    data.look_for(standing->provenance.marks());
  }
  // What format 1 read as IDs may now be dates or lists that need a flag.
  const bool keeps_schema =
      stopped && stopped->format == 1 && stopped->inputs.data == mark_of(data, 1);
  const Description* earlier = setup.base     ? &setup.base->description
                               : keeps_schema ? &*stopped
                                              : nullptr;
  Plan::Start start = {
      .schema = earlier != nullptr ? data.continue_schema(earlier->schema) : data.infer_schema(),
      .format = format};
  if (earlier == nullptr) data.require_both_labels();

  if (stopped && stopped->inputs.data == mark_of(data, stopped->format)) {
    start.format = stopped->format;
    start.known_rows = stopped->inputs.known_rows;
    if (!setup.base && start.known_rows > 0 && standing &&
        stopped->inputs.base == standing->result.kept.digest)
      return ContinueOut();
  } else if (data.can_reread()) {
    if (auto result = result_if_learnt(setup)) return *result;
    const std::string at_stake = nights_at_stake(setup);
    if (!at_stake.empty() && !setup.base && data.known().rows > 0) return ContinueOut();
    setup.publisher.reject_for(at_stake);
    if (setup.base) start.known_rows = rows_to_leave_out(setup);
    if (stopped && has_outgrown(setup, stopped->inputs)) {
      setup.observer.notice(
          "the input has gained rows since the checkpoint, so the run starts again");
      stopped.reset();
      checkpoint.reset();
    }
  }
  if (start.known_rows > 0) data.leave_out_known();
  if (setup.base) start.schema = setup.publisher.open_gate(std::move(start.schema));
  if (stopped && stopped->schema.is_literal())
    start.schema = stopped->schema;  // which would be inferred otherwise now
  setup.make_plan(std::move(start));

  if (stopped) {
    check_same_run(setup, *stopped);
    setup.recorder.recall(*checkpoint);
  } else if (standing && data.can_reread() && has_finished(setup, *standing)) {
    setup.observer.notice("this run has already finished, so there is nothing to resume");
    return standing->result;
  }
  setup.publisher.check_input();
  return std::nullopt;
}

}  // namespace spate
