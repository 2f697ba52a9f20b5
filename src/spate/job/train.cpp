// The train command: whether to start afresh, resume, or do nothing.

#include <fmt/ranges.h>

#include "spate/job/commands.h"
#include "spate/job/training.h"
#include "spate/job/worker.h"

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

// The result of the finished model in the folder, if this very run made it.
std::optional<TrainResult> earlier_result(Setup& setup) {
  const std::optional<ModelReader> model = ModelReader::find(setup.options.out, Saved::kModel);
  if (!model || !setup.data.can_reread()) return std::nullopt;
  Description earlier = Description::of(*model, setup.options.out);
  // A run that continued a model in place has replaced its own base.
  const Description& planned = setup.plan->description;
  if (planned.inputs.base == earlier.result.kept.digest) earlier.inputs.base = planned.inputs.base;
  return differences(planned, earlier).empty() ? std::optional(earlier.result) : std::nullopt;
}

void check_same_run(const Setup& setup, const ModelReader& checkpoint) {
  const std::string& folder = setup.options.out;
  const auto found = differences(setup.plan->description, Description::of(checkpoint, folder));
  if (found.empty()) return;
  throw InputError(
      "cannot resume: the checkpoint in {} is of another run, since {}. Run it as it was, or "
      "leave out --resume to start afresh.",
      folder, fmt::join(found, ", and "));
}

// --resume promises that no night is trained on twice.
void check_rows_are_new(const Setup& setup) {
  const std::string& data = setup.plan->description.inputs.data;
  if (data.empty() || data != setup.base->description.inputs.data) return;
  const std::string fact =
      fmt::format("{} was last trained on these same rows", setup.options.init_from);
  if (setup.options.resume) {
    throw InputError("{}, with other options. To train on them again, leave out --resume.", fact);
  }
  setup.observer.notice(fact + ", so figures measured on them will look better than they are");
}

void check_mode(const Settings& settings, const Setup& setup) {
  const Options& options = setup.options;
  if (options.mode != "async") {
    for (const char* name : {"train-threads", "pull-every", "max-stale", "max-pushes",
                             "lease-seconds", "slow-start"}) {
      if (settings.has(name))
        setup.observer.notice(fmt::format("--{} has no effect without --mode async", name));
    }
    return;
  }
  ensure(setup.ranks.rank().count == 1, "an asynchronous worker is a job's only rank");
  if (options.compress != "none") {
    throw InputError(
        "--compress is for ranks that keep in step. With --mode async, pass --compress none.");
  }
  if (!setup.data.can_reread() || (setup.valid && !setup.valid->can_reread())) {
    throw InputError(
        "workers take their rows from anywhere in the input, which a pipe does not allow. Save it "
        "to a file.");
  }
}

// Nothing, unless there is no need to train.
std::optional<TrainResult> check_start(Setup& setup, const std::optional<ModelReader>& checkpoint) {
  if (checkpoint) {
    check_same_run(setup, *checkpoint);
    setup.recorder.recall(*checkpoint);
  } else if (const auto result = setup.options.resume ? earlier_result(setup) : std::nullopt) {
    setup.observer.notice("this run has already finished, so there is nothing to resume");
    return result;
  } else if (setup.base) {
    check_rows_are_new(setup);
  }
  return std::nullopt;
}

TrainResult train_in_step(Setup& setup) {
  ModelWriter folder(setup.options.out, setup.runtime.pool(), setup.ranks);
  if (setup.base) folder.inherit_privacy(setup.base->reader);
  setup.make_plan();
  const std::optional<ModelReader> checkpoint =
      setup.options.resume ? folder.resume() : std::nullopt;
  if (const auto result = check_start(setup, checkpoint)) return *result;

  Training training(setup, folder);
  if (checkpoint) {
    training.resume(*checkpoint);
  } else if (setup.base) {
    training.follow(setup.base->reader);
  }
  return training.run();
}

TrainResult train_as_worker(Setup& setup) {
  Outlet outlet(setup);
  setup.make_plan();
  const std::optional<ModelReader> checkpoint =
      setup.options.resume ? ModelReader::find(setup.options.out, Saved::kCheckpoint)
                           : std::nullopt;
  if (const auto result = check_start(setup, checkpoint)) return *result;
  return work(setup, outlet, checkpoint ? &*checkpoint : nullptr);
}

}  // namespace

TrainResult train(const Settings& settings, Observer& observer, Communicator& ranks) {
  require_same_settings(settings, ranks);
  Setup setup(settings, observer, ranks);
  check_mode(settings, setup);
  const TrainResult result =
      setup.options.mode == "async" ? train_as_worker(setup) : train_in_step(setup);
  setup.runtime.close_trace();
  return result;
}

}  // namespace spate
