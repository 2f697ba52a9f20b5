#include "spate/downpour/coordinator.h"

#include <gmock/gmock.h>

#include "spate/base/random.h"
#include "spate/downpour/roster.h"

namespace spate::test {
namespace {

using Kind = Lease::Kind;
using Phase = JobStatus::Phase;

constexpr Holder kAda = {1}, kBen = {2}, kCyd = {3};

class QueueTest : public testing::Test {
 protected:
  void start(QueueOptions options) {
    queue.emplace(options);
    receipts = {};
    finish(take(kAda));
  }
  Lease take(Holder holder) { return queue->take(holder, now); }
  // Ten rows in a hundred steps.
  void finish(const Lease& lease, double loss = 0.5) {
    LeaseResult report = {.quality = {.rows = 5, .auc = 0.7, .logloss = loss}};
    if (lease.kind == Kind::kTrain) {
      report.tally = {.steps = 100, .rows = 10, .bad_rows = 1};
      receipts.add(lease.pass, lease.number);
    }
    report.saved = receipts;
    queue->finish(lease, report, now);
  }
  void wait(int seconds) { now += std::chrono::seconds(seconds); }
  const JobStatus& job_status() const { return queue->progress().job_status; }

  Clock::time_point now = Clock::time_point() + std::chrono::hours(1);
  std::optional<Coordinator> queue;
  Receipts receipts;  // the servers'
};

TEST_F(QueueTest, OneWorkerSetsUpAndAnotherTakesOverIfItFallsSilent) {
  queue.emplace(QueueOptions());
  const Lease first = take(kAda);
  EXPECT_EQ(first.kind, Kind::kSetUp);
  EXPECT_EQ(take(kBen).kind, Kind::kNone);
  wait(11);
  const Lease second = take(kBen);
  EXPECT_GT(second.number, first.number);
  finish(first);
  EXPECT_EQ(job_status().phase, Phase::kSetUp);
  finish(second);
  EXPECT_EQ(take(kAda).kind, Kind::kTrain);
}

TEST_F(QueueTest, ARepeatedCallChangesNothing) {
  start({.windows = 3, .slow_start = 0});
  const Lease lease = take(kAda);
  EXPECT_EQ(take(kAda), lease);
  finish(lease);
  finish(lease);
  EXPECT_EQ(job_status().total.rows, 10);
}

TEST_F(QueueTest, AnExpiredLeaseGoesToAnotherAfterTheFreshOnesAndCountsOnce) {
  start({.windows = 3, .slow_start = 0});
  const Lease silent = take(kAda);
  const Lease renewed = take(kBen);
  wait(6);
  EXPECT_TRUE(queue->renew(kBen, renewed, now));
  wait(6);
  const Lease fresh = take(kCyd);
  EXPECT_EQ(fresh.number, 2);
  finish(fresh);
  EXPECT_EQ(take(kCyd), silent);
  EXPECT_EQ(job_status().leased_again, 1);

  EXPECT_TRUE(queue->renew(kAda, silent, now));
  finish(silent);
  EXPECT_FALSE(queue->renew(kCyd, silent, now));
  finish(silent);
  EXPECT_EQ(take(kCyd).kind, Kind::kNone);
  EXPECT_EQ(job_status().total.rows, 20);
}

TEST_F(QueueTest, AWorkerThatLeavesGivesItsLeasesBackAtOnce) {
  start({.windows = 1});
  const Lease lease = take(kAda);
  EXPECT_EQ(take(kBen).kind, Kind::kNone);
  queue->release(kAda.worker);
  EXPECT_EQ(take(kBen), lease);
}

TEST_F(QueueTest, ThreadsAreLetInAsTheRootOfTheSteps) {
  start({.windows = 100, .slow_start = 100});
  const auto training = [&] {
    int count = 0;
    for (int thread = 0; thread < 10; ++thread)
      count += take({1, thread}).kind == Kind::kTrain ? 1 : 0;
    return count;
  };
  for (const int expected : {1, 2, 2, 2, 3, 3, 3, 3, 3, 4}) {
    EXPECT_EQ(training(), expected);
    finish(take(kAda));
  }
}

TEST_F(QueueTest, StopsWhenValidationDoesAndKeepsTheBestPass) {
  start({.windows = 2, .validated = true});
  for (const double loss : {0.6, 0.5, 0.55, 0.56}) {
    ASSERT_EQ(job_status().phase, Phase::kTrain);
    const int64_t stage = queue->stage();
    while (take(kAda).kind != Kind::kClose) finish(take(kAda));
    const Lease closing = take(kAda);
    EXPECT_EQ(take(kBen).kind, Kind::kNone);
    finish(closing, loss);
    EXPECT_EQ(job_status().last.keep, loss < closing.bar);
    EXPECT_GT(queue->stage(), stage);
  }
  EXPECT_EQ(job_status().phase, Phase::kFinished);
  EXPECT_EQ(job_status().kept.progress.pass, 1);
  EXPECT_EQ(job_status().kept.quality.logloss, 0.5);
  EXPECT_EQ(job_status().total.rows, 80);
  EXPECT_EQ(job_status().total.bad_rows, 2);
}

TEST_F(QueueTest, TheStoppingRowsChooseThePassAndTheValidationRowsGiveItsFigures) {
  start({.windows = 3, .validated = true});
  for (const auto& [latest, drawn] : {std::pair(0.5, 0.6), {0.7, 0.4}, {0.3, 0.5}}) {
    while (take(kAda).kind != Kind::kClose) finish(take(kAda));
    queue->finish(take(kAda),
                  {.quality = {.rows = 5, .auc = 0.7, .logloss = latest},
                   .stopping = Quality{.rows = 5, .auc = 0.7, .logloss = drawn}},
                  now);
  }
  EXPECT_EQ(job_status().phase, Phase::kFinished);
  EXPECT_EQ(job_status().kept.quality.logloss, 0.7);
}

TEST_F(QueueTest, GoesBackToTheKeptModelAndMakesOneFinalPass) {
  start({.windows = 3, .validated = true, .final_windows = 2});
  while (!job_status().final) finish(take(kAda), job_status().pass == 0 ? 0.5 : 0.6);
  const int64_t stage = queue->stage();
  EXPECT_THAT(take(kAda), testing::FieldsAre(Kind::kRewind, 2, 0, testing::_, true));
  EXPECT_EQ(take(kBen).kind, Kind::kNone);
  for (const Kind kind : {Kind::kRewind, Kind::kTrain, Kind::kTrain, Kind::kAudit, Kind::kClose}) {
    EXPECT_EQ(job_status().best_pass(), 0);
    const Lease lease = take(kAda);
    EXPECT_EQ(lease.kind, kind);
    finish(lease, 0.1);
  }
  EXPECT_EQ(job_status().phase, Phase::kFinished);
  EXPECT_GT(queue->stage(), stage);
  EXPECT_EQ(job_status().pass, 2);
  EXPECT_EQ(job_status().best_pass(), 2);
  EXPECT_EQ(job_status().kept.quality.logloss, 0.5);
  EXPECT_EQ(job_status().total.rows, 80);
  EXPECT_EQ(job_status().total.steps, 500);
}

TEST_F(QueueTest, TheFinalPassFollowsAtOnceIfTheLastModelIsTheKeptOne) {
  start({.passes = 1, .validated = true, .final_windows = 1});
  while (!job_status().final) finish(take(kAda));
  EXPECT_EQ(take(kAda).kind, Kind::kTrain);
}

TEST_F(QueueTest, APassIsNotClosedWhileACheckpointIsBeingCopied) {
  start({.windows = 2, .checkpoint_every = 100, .slow_start = 0});
  finish(take(kAda));
  const Lease copying = take(kAda);
  EXPECT_EQ(copying.kind, Kind::kCheckpoint);
  finish(take(kBen));
  EXPECT_EQ(take(kBen).kind, Kind::kNone);
  finish(copying);
  finish(take(kBen));
  EXPECT_EQ(take(kBen).kind, Kind::kClose);
}

TEST_F(QueueTest, AJobThatIsStoppedAndRestoredAnywhereEndsAsAnUnbrokenOneDoes) {
  Allocator allocator;
  for (uint64_t seed = 0; seed < 200; ++seed) {
    Random random(seed);
    const QueueOptions options = {.windows = static_cast<int64_t>(1 + random.below(8)),
                                  .validated = true,
                                  .final_windows = static_cast<int64_t>(random.below(4))};
    std::vector losses = {0.7};
    while (losses.size() <= StoppingRule::kMostPasses) {
      losses.push_back(losses.back() * (random.below(4) == 0 ? 1.02 : 0.99));
    }
    const auto run = [&](uint64_t stops_in_100) {
      start(options);
      while (job_status().phase != Phase::kFinished) {
        const Lease lease = take(kAda);
        finish(lease, losses.at(lease.pass));
        if (random.below(100) >= stops_in_100) continue;
        const NamedTensors saved = queue->progress().save(allocator);
        queue.emplace(options);
        // Either the first server restarts, or the job moves to others.
        random.below(2) == 0 ? queue->restore(saved)
                             : queue->finish(take(kAda), {.start = saved}, now);
      }
      return std::tuple(job_status().pass, job_status().best_pass(), job_status().total.rows,
                        job_status().total.steps);
    };
    EXPECT_EQ(run(0), run(30)) << seed;
  }
}

TEST_F(QueueTest, AWindowThatAServerHasLostIsTrainedAgainAndItsRowsCountOnce) {
  start({.windows = 3});
  finish(take(kAda));
  const Receipts checkpoint = receipts;
  finish(take(kAda));
  receipts = checkpoint;
  finish(take(kAda));
  for (const Kind kind : {Kind::kAudit, Kind::kTrain, Kind::kAudit, Kind::kClose}) {
    const Lease lease = take(kAda);
    EXPECT_EQ(lease.kind, kind);
    EXPECT_EQ(lease.number, kind == Kind::kTrain ? 1 : 0);
    finish(lease);
  }
  EXPECT_EQ(job_status().windows_retrained, 1);
  EXPECT_EQ(job_status().total.rows, 30);
}

TEST_F(QueueTest, AFirstServerThatWentBackLearnsFromItsWorkersHowFar) {
  Allocator allocator;
  start({.windows = 5});
  finish(take(kAda));
  const NamedTensors saved = queue->progress().save(allocator);
  finish(take(kAda));
  finish(take(kAda));
  const int64_t told = job_status().windows_trained;
  queue->restore(saved);
  for (const int64_t heard : {told - 1, told, told}) queue->catch_up(heard);
  EXPECT_EQ(job_status().windows_retrained, 2);
}

TEST_F(QueueTest, TakesALedgerFromBeforeAuditsAtItsWord) {
  Allocator allocator;
  start({.windows = 2});
  finish(take(kAda));
  NamedTensors saved = queue->progress().save(allocator);
  saved.erase("queue/lost");
  saved.erase("queue/unsaved");
  saved["queue/figures"] = Tensor::of(allocator, saved["queue/figures"].host<double>().first(24));
  queue->restore(saved);
  receipts = {};
  while (job_status().phase != Phase::kFinished) finish(take(kAda));
  EXPECT_EQ(job_status().total.rows, 20);
  EXPECT_EQ(job_status().windows_retrained, 0);
}

TEST_F(QueueTest, EveryWindowIsSavedAndCountsOnceWhateverBefallsWorkersAndServers) {
  Allocator allocator;
  for (uint64_t seed = 0; seed < 200; ++seed) {
    Random random(seed);
    const QueueOptions options = {.windows = static_cast<int64_t>(1 + random.below(70)),
                                  .passes = 3,
                                  .validated = true,
                                  .checkpoint_every = static_cast<int64_t>(500 * random.below(2)),
                                  .final_windows = static_cast<int64_t>(random.below(70))};
    start(options);
    NamedTensors saved = queue->progress().save(allocator);
    Receipts durable;
    std::array<Lease, 4> held;
    for (int turn = 0; job_status().phase != Phase::kFinished; ++turn) {
      ASSERT_LT(turn, 100'000) << seed;
      const uint64_t worker = random.below(held.size());
      const uint64_t event = random.below(100);
      if (event < 40) {
        const Lease& lease = held[worker] = take({worker + 1});
        for (int64_t window = 0;
             lease.kind == Kind::kClose && window < std::ssize(queue->progress().windows);
             ++window) {
          ASSERT_TRUE(durable.covers(lease.pass, window)) << seed;
        }
      } else if (event < 80) {
        if (held[worker].kind == Kind::kAudit) durable = receipts;
        finish(held[worker]);
      } else if (event < 85) {
        queue->renew({worker + 1}, held[worker], now);
      } else if (event < 90) {
        wait(7);
      } else if (event < 92) {
        queue->release(worker + 1);
      } else if (event < 93) {
        receipts = durable;
      } else if (event < 99) {
        durable = receipts;
        saved = queue->progress().save(allocator);
      } else {
        queue.emplace(options).restore(saved);
      }
    }
    EXPECT_EQ(job_status().total.rows, 10 * (3 * options.windows + options.final_windows)) << seed;
    EXPECT_EQ(job_status().kept.progress.pass, 2) << seed;
  }
}

TEST_F(QueueTest, RefusesTheProgressOfAnotherJob) {
  Allocator allocator;
  start({.windows = 100});
  NamedTensors saved = queue->progress().save(allocator);
  EXPECT_THROW(Coordinator({.windows = 200}).restore(saved), InputError);
  saved["queue/figures"].host<double>()[0] = NAN;
  EXPECT_THROW(queue->restore(saved), InputError);
}

TEST(Roster, KnowsRecentRatesAndWhoIsThere) {
  const auto at = [](int seconds) { return Clock::time_point() + std::chrono::seconds(seconds); };
  Roster roster(at(0));
  for (int second = 0; second < 100; ++second) {
    roster.heard(second < 50 ? 1 : 2, "worker", at(second));
    roster.count_keys(second < 50 ? 1000 : 7, 3, at(second));
  }
  EXPECT_NEAR(roster.rates(at(100)).keys_pulled, 7, 1e-9);
  EXPECT_EQ(roster.rates(at(120)).requests, 0);
  EXPECT_TRUE(roster.has_others(1, at(90)));
  EXPECT_FALSE(roster.has_others(2, at(90)));
  roster.left(2);
  roster.heard(2, "late call", at(100));
  EXPECT_FALSE(roster.has_others(1, at(90)));
  EXPECT_THAT(roster.workers(at(100)), testing::ElementsAre(testing::FieldsAre("worker", 51, 50)));

  for (uint64_t worker = 0; worker < 4200; ++worker) roster.heard(worker, "", at(100));
  EXPECT_LT(roster.workers(at(100)).size(), 4200);
}

}  // namespace
}  // namespace spate::test
