// The commands as a library, in a process that goes on after them.

#include "spate/job/commands.h"

#include <absl/log/globals.h>
#include <gmock/gmock.h>
#include <nlohmann/json.hpp>
#include <oneapi/dnnl/dnnl.hpp>
#include <unistd.h>

#include <filesystem>

#include "spate/base/random.h"
#include "spate/io/model/model_reader.h"
#include "spate/job/run/runtime.h"
#include "spate/saved/loaded_model.h"
#include "spate/saved/model_card.h"
#include "spate/serve/predictor.h"

namespace spate {
namespace {

class CommandsTest : public testing::Test {
 protected:
  void SetUp() override {
    std::filesystem::create_directories(folder);
    synth(Settings(kSynth).set("rows", {"3000"}).set("out", {data}), quiet);
    training.set("data", {data}).set("label", {"clicked"}).set("out", {model}).set("epochs", {"2"});
  }
  void TearDown() override { std::filesystem::remove_all(folder); }

  const std::filesystem::path folder = testing::TempDir() + fmt::format("spate-job-{}", getpid());
  const std::string data = folder / "clicks.csv";
  const std::string model = folder / "model";
  Settings training;
  Observer quiet;
};

// Asks a run to stop once it has trained on that many rows.
struct Stopper final : Observer {
  explicit Stopper(int64_t after) : rows(after) {}
  std::stop_token stop_token() const override { return stop.get_token(); }
  void step_done(const Progress& progress, const StepScope* /*scope*/) override {
    if (progress.rows >= rows) stop.request_stop();
  }

  int64_t rows;
  std::stop_source stop;
};

TEST_F(CommandsTest, ADefaultRunThatIsStoppedAnywhereEndsAsAnUnbrokenOneDoes) {
  // Patience is 300 steps, so it can run out within a pass only if a pass has more.
  synth(Settings(kSynth).set("rows", {"6000"}).set("out", {data}), quiet);
  Random random(7);
  for (const char* batch_size : {"", "16"}) {
    Settings run;
    run.set("data", {data}).set("label", {"clicked"}).set("out", {model}).set("resume", {"true"});
    if (*batch_size != '\0') run.set("batch-size", {batch_size}).set("members", {"1"});
    std::filesystem::remove_all(model);
    const TrainResult unbroken = train(run, quiet);
    ASSERT_LT(unbroken.kept.pass, unbroken.passes);

    // The stops come ever closer, so that the short final pass has its share.
    std::filesystem::remove_all(model);
    for (int64_t rows = 1; rows < unbroken.rows;) {
      Stopper stopper(rows);
      ASSERT_THROW(train(run, stopper), Interrupted) << rows;
      const int64_t done = ModelCard::find(model, Saved::kCheckpoint).value().result.rows;
      rows = done + 1 + static_cast<int64_t>(random.below(1 + (unbroken.rows - done) / 8));
    }
    const TrainResult resumed = train(run, quiet);
    EXPECT_EQ(std::tie(resumed.rows, resumed.passes, resumed.kept.pass, resumed.kept.digest),
              std::tie(unbroken.rows, unbroken.passes, unbroken.kept.pass, unbroken.kept.digest));
    EXPECT_EQ(resumed.kept.quality.auc, unbroken.kept.quality.auc);
  }
}

TEST(ProvenanceTest, ForgetsTheOldestButNeverTheFirstRun) {
  Provenance provenance;
  for (uint64_t run = 1; run <= Provenance::kMostRuns + 10; ++run) {
    Contents night = {.all = ~run};
    for (uint64_t file = 0; file < 5; ++file) night.files.push_back(5 * run + file);
    provenance.add(night);
  }
  const auto stored = nlohmann::json(provenance).get<Provenance>();
  EXPECT_EQ(stored.marks(), provenance.marks());
  EXPECT_EQ(stored.marks().size(), Provenance::kMostRuns + Provenance::kMostFiles);
  EXPECT_TRUE(stored.has_run(~uint64_t{1}));
  EXPECT_FALSE(stored.has_run(~uint64_t{11}));
  EXPECT_TRUE(stored.has_run(~uint64_t{12}));
  EXPECT_TRUE(stored.ends_with(~uint64_t{Provenance::kMostRuns + 10}));
}

TEST_F(CommandsTest, AnObserverCanStopARunAtItsLastStep) {
  const TrainResult unbroken = train(training, quiet);
  Stopper stopper(unbroken.rows);
  EXPECT_THROW(train(training, stopper), Interrupted);

  const TrainResult resumed = train(training.set("resume", {"true"}), quiet);
  EXPECT_EQ(resumed.rows, unbroken.rows);
  EXPECT_EQ(resumed.kept.digest, unbroken.kept.digest);
  EXPECT_EQ(resumed.kept.quality.auc, unbroken.kept.quality.auc);
}

TEST_F(CommandsTest, OnlyOwnProcessChangesWhatTheHostsLibrariesDo) {
  const auto settings = [] {
    return std::pair(dnnl::get_primitive_cache_capacity(), absl::MinLogLevel());
  };
  dnnl::set_primitive_cache_capacity(77);
  absl::SetMinLogLevel(absl::LogSeverityAtLeast::kWarning);
  const auto hosts = settings();

  train(training.set("mode", {"async"}), quiet);  // which starts a server, and calls it
  const Predictor predictor(model);
  EXPECT_EQ(settings(), hosts);

  own_process();
  EXPECT_EQ(settings(), std::pair(0, absl::LogSeverityAtLeast::kFatal));
}

TEST_F(CommandsTest, AHundredReloadsLeaveMemoryFlat) {
  train(training, quiet);
  Runtime runtime({.threads = 1, .pools = {.first_mib = 1, .refill_mib = 1}});
  size_t reserved = 0;
  for (int load = 0; load <= 100; ++load) {
    const ModelReader saved(model);
    LoadedModel(ModelCard::of(saved, model).recipe(), saved.dense(runtime.allocator()),
                runtime.compute(), runtime.pool())
        .load_rows(saved);
    const MemoryUsage usage = runtime.allocator().usage(Place::host());
    if (load == 0) reserved = usage.reserved;
    ASSERT_EQ(usage.used, 0);
    ASSERT_EQ(usage.reserved, reserved);
  }
}

}  // namespace
}  // namespace spate
