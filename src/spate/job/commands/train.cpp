// The train command, in either mode.

#include "spate/job/async/worker.h"
#include "spate/job/commands.h"
#include "spate/job/run/resume.h"
#include "spate/job/sync/sync_run.h"

namespace spate {
namespace {

void check_mode(const Settings& settings, const RunContext& run) {
  const Options& options = run.options;
  if (options.mode != "async") {
    for (const char* name : {"train-threads", "pull-every", "max-stale", "max-pushes",
                             "lease-seconds", "slow-start"}) {
      if (settings.has(name))
        run.observer.notice(fmt::format("--{} has no effect without --mode async", name));
    }
    return;
  }
  ensure(run.ranks.rank().count == 1, "an asynchronous worker is a job's only rank");
  if (options.compress != "none") {
    throw InputError(
        "--compress is for ranks that keep in step. With --mode async, pass --compress none.");
  }
  if (!run.can_reread()) {
    throw InputError(
        "workers take their rows from anywhere in the input, which a pipe does not allow. Save it "
        "to a file.");
  }
}

// Throws unless it is worth going back after a server has lost updates, for that many times.
void check_going_back(const RunContext& run, const LostUpdates& lost, int times) {
  constexpr int kMostTimes = 10;
  throw_if_stopped(run.observer.stop_token());
  if (!run.can_reread()) {
    throw PeerError("{}, and a pipe cannot be read again. Run it again with --resume.",
                    lost.what());
  }
  if (times > kMostTimes) {
    throw PeerError(
        "{}, as has happened {} times before. Find out why, and run it again with --resume.",
        lost.what(), kMostTimes);
  }
}

Outcome train_in_step(RunContext& run) {
  ModelWriter folder(run.options.out, run.runtime.pool(), run.ranks);
  if (run.base) folder.inherit_privacy(run.base->reader);
  std::optional<ModelReader> checkpoint = run.options.resume ? folder.resume() : std::nullopt;
  if (const auto outcome = prepare_run(run, checkpoint)) return *outcome;
  if (!checkpoint) folder.start_afresh();

  std::optional<SyncRun::Recovery> recovery;
  for (int times = 1;; ++times) {
    SyncRun training(run, folder);
    if (checkpoint) {
      training.resume(*checkpoint);
    } else if (run.base) {
      training.follow(run.base->reader);
    }
    if (recovery) training.make_up_for(*recovery);
    try {
      return training.run();
    } catch (const LostUpdates& lost) {
      check_going_back(run, lost, times);
      recovery = training.recovery();
      run.observer.notice(fmt::format("{}, so it goes back to its {}", lost.what(),
                                      recovery->has_checkpoint ? "checkpoint" : "start"));
    }
    folder.start_afresh();
    if (recovery->has_checkpoint) checkpoint = folder.resume();
    checkpoint ? run.report.recall(*checkpoint) : run.report.forget();
  }
}

Outcome train_as_worker(RunContext& run) {
  ModelCopier copier(run);
  std::optional<ModelReader> checkpoint =
      run.options.resume ? ModelReader::find(run.options.out, Saved::kCheckpoint) : std::nullopt;
  if (const auto outcome = prepare_run(run, checkpoint, format_to_join(run))) return *outcome;
  return work(run, copier, checkpoint ? &*checkpoint : nullptr);
}

Outcome train_as_told(const Settings& settings, Observer& observer, Communicator& ranks) {
  RunContext run(settings, observer, ranks);
  check_mode(settings, run);
  Outcome outcome = run.options.mode == "async" ? train_as_worker(run) : train_in_step(run);
  run.runtime.close_trace();
  return outcome;
}

}  // namespace

TrainResult train(const Settings& settings, Observer& observer, Communicator& ranks) {
  require_same_settings(settings, ranks);
  Outcome outcome = train_as_told(settings, observer, ranks);
  if (std::holds_alternative<ContinueOut>(outcome)) {
    const std::string out = settings.options().out;
    observer.notice(fmt::format(
        "later nights have gone into {} since it first learnt this input, so this run continues "
        "it. To train a new model, leave out --resume",
        out));
    outcome = train_as_told(Settings(settings).set("init-from", {out}), observer, ranks);
  }
  return std::get<TrainResult>(outcome);
}

}  // namespace spate
