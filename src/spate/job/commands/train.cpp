// The train command, in any mode.

#include "spate/base/error.h"
#include "spate/job/async/worker.h"
#include "spate/job/commands.h"
#include "spate/job/live/live_run.h"
#include "spate/job/sync/sync_run.h"

namespace spate {
namespace {

Outcome train_in_mode(const Settings& settings, Observer& observer, Communicator& ranks) {
  const auto run = settings.options().mode == "async" ? train_async : train_sync;
  return run(settings, observer, ranks);
}

}  // namespace

TrainResult train(const Settings& settings, Observer& observer, Communicator& ranks) {
  require_same_settings(settings, ranks);
  if (!settings.has("out"))
    throw InputError("train needs --out, the folder to write the model to.");
  if (is_live(settings.options())) return train_live(settings, observer, ranks);
  Outcome outcome = train_in_mode(settings, observer, ranks);
  if (std::holds_alternative<ContinueOut>(outcome)) {
    const std::string out = settings.options().out;
    observer.notice(fmt::format(
        "later nights have gone into {} since it first learnt this input, so this run continues "
        "it. To train a new model, leave out --resume",
        out));
    outcome = train_in_mode(Settings(settings).set("init-from", {out}), observer, ranks);
  }
  return std::get<TrainResult>(outcome);
}

}  // namespace spate
