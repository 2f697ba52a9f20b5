// The commands that need no data of the user's: synth and demo.

#include <algorithm>
#include <filesystem>

#include "spate/base/text.h"
#include "spate/io/output/click_log.h"
#include "spate/io/output/made_events.h"
#include "spate/job/commands.h"

namespace spate {
namespace {

SynthResult make_log(const std::string& path, int64_t rows, uint64_t seed, Observer& observer) {
  const std::optional<double> best_auc =
      write_click_log(path, rows, seed, observer.stop_token(), [&](int64_t done) {
        observer.rows_done(done, static_cast<double>(done) / static_cast<double>(rows));
      });
  return {.out = path, .rows = rows, .best_auc = best_auc};
}

}  // namespace

SynthResult synth(const Settings& settings, Observer& observer) {
  const Options options = settings.options();
  return make_log(options.out, options.rows, options.seed, observer);
}

DemoResult demo(const Settings& settings, Observer& observer) {
  const Options options = settings.options();
  const std::filesystem::path folder = options.out.empty() ? "spate-demo" : options.out;
  if (std::error_code error; !create_directories(folder, error) && error) {
    throw InputError("cannot make the folder {}: {}. Choose another with --out.", folder.string(),
                     error.message());
  }

  DemoResult result = {.train_file = folder / "synthetic-train.csv"};
  observer.notice(
      fmt::format("making a click log of {} in {}", counted(options.rows, "row"), folder.string()));
  make_log(result.train_file, options.rows, options.seed, observer);
  result.test_file =
      make_log(folder / "synthetic-test.csv", std::max<int64_t>(options.rows / 10, 1000),
               static_cast<uint64_t>(options.seed) + 1, observer);

  Settings training(kTrain);
  training.set("data", {result.train_file})
      .set("label", {"clicked"})
      .set("out", {folder / "model"});
  training.fill_from(settings);
  result.training = train(training, observer);

  Settings testing(kEval);
  testing.set("data", {result.test_file.out});
  testing.set("device", {options.device});  // and not --trace, which is of the training
  if (options.threads) testing.set("threads", {fmt::to_string(*options.threads)});
  result.test = eval(result.training.model, testing, observer);

  const int64_t events = std::clamp<int64_t>(options.rows / 20, 3000, 50'000);
  observer.notice(fmt::format("making a log of {}, for a recommender", counted(events, "event")));
  result.events_file = folder / "synthetic-events.csv";
  write_made_events(result.events_file, events, options.seed, observer.stop_token());
  Settings recommending(kTrain);
  recommending.set("data", {result.events_file}).set("out", {folder / "recommender"});
  recommending.set("user", {"user"}).set("item", {"item"}).set("time", {"time"});
  recommending.fill_from(testing);
  result.recommender = train(recommending.set("seed", {fmt::to_string(options.seed)}), observer);
  return result;
}

}  // namespace spate
