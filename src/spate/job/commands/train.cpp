// The train command, in either mode.

#include "spate/job/async/worker.h"
#include "spate/job/commands.h"
#include "spate/job/run/resume.h"
#include "spate/job/sync/sync_run.h"

namespace spate {
namespace {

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
  if (!setup.can_reread()) {
    throw InputError(
        "workers take their rows from anywhere in the input, which a pipe does not allow. Save it "
        "to a file.");
  }
}

// Throws unless it is worth going back after a server has lost updates, for that many times.
void check_going_back(const Setup& setup, const LostUpdates& lost, int times) {
  constexpr int kMostTimes = 10;
  throw_if_stopped(setup.observer.stop_token());
  if (!setup.can_reread()) {
    throw PeerError("{}, and a pipe cannot be read again. Run it again with --resume.",
                    lost.what());
  }
  if (times > kMostTimes) {
    throw PeerError(
        "{}, as has happened {} times before. Find out why, and run it again with --resume.",
        lost.what(), kMostTimes);
  }
}

Outcome train_in_step(Setup& setup) {
  ModelWriter folder(setup.options.out, setup.runtime.pool(), setup.ranks);
  if (setup.base) folder.inherit_privacy(setup.base->reader);
  std::optional<ModelReader> checkpoint = setup.options.resume ? folder.resume() : std::nullopt;
  if (const auto outcome = prepare_run(setup, checkpoint)) return *outcome;
  if (!checkpoint) folder.start_afresh();

  std::optional<Training::Setback> setback;
  for (int times = 1;; ++times) {
    Training training(setup, folder);
    if (checkpoint) {
      training.resume(*checkpoint);
    } else if (setup.base) {
      training.follow(setup.base->reader);
    }
    if (setback) training.make_up_for(*setback);
    try {
      return training.run();
    } catch (const LostUpdates& lost) {
      check_going_back(setup, lost, times);
      setback = training.setback();
      setup.observer.notice(fmt::format("{}, so it goes back to its {}", lost.what(),
                                        setback->has_checkpoint ? "checkpoint" : "start"));
    }
    folder.start_afresh();
    if (setback->has_checkpoint) checkpoint = folder.resume();
    checkpoint ? setup.recorder.recall(*checkpoint) : setup.recorder.forget();
  }
}

Outcome train_as_worker(Setup& setup) {
  Outlet outlet(setup);
  std::optional<ModelReader> checkpoint =
      setup.options.resume ? ModelReader::find(setup.options.out, Saved::kCheckpoint)
                           : std::nullopt;
  if (const auto outcome = prepare_run(setup, checkpoint, format_to_join(setup))) return *outcome;
  return work(setup, outlet, checkpoint ? &*checkpoint : nullptr);
}

Outcome train_as_told(const Settings& settings, Observer& observer, Communicator& ranks) {
  Setup setup(settings, observer, ranks);
  check_mode(settings, setup);
  Outcome outcome = setup.options.mode == "async" ? train_as_worker(setup) : train_in_step(setup);
  setup.runtime.close_trace();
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
