#include "spate/downpour/dense_puller.h"

#include <array>
#include <set>

#include "tests/device/devices.h"
#include "tests/downpour/waiting.h"

namespace spate::test {
namespace {

using testing::Each;
using testing::ElementsAre;
using testing::HasSubstr;

constexpr DenseCut kCut = {.tables = 2, .table_size = 100};

// Every value of a table is the number of its successful pulls, which is also its version.
class CountingSource final : public DenseSource {
 public:
  std::vector<Pulled> pull(std::span<const int> tables, std::span<float> all) override {
    ++begun;
    held.wait(true);
    if (refusing) throw InputError("the token is wrong");
    std::vector<Pulled> outcomes;
    for (const int table : tables) {
      if (failures_left[table] > 0) {
        --failures_left[table];
        outcomes.emplace_back(std::unexpect, "it is down");
        continue;
      }
      std::ranges::fill(kCut.table(all, table), static_cast<float>(++pulls[table]));
      outcomes.emplace_back(pulls[table].load());
    }
    return outcomes;
  }
  std::string server_of(int table) const override { return fmt::format("host{}:1", table); }

  void release() {
    held = false;
    held.notify_all();
  }

  std::atomic<int> begun = 0;
  std::array<std::atomic<int>, 2> pulls = {};
  std::array<std::atomic<int>, 2> failures_left = {};
  std::atomic<bool> held = false;
  std::atomic<bool> refusing = false;
};

class PullerTest : public DeviceTest {
 protected:
  void TearDown() override { source.release(); }

  DensePuller& start(int threads, const PullerOptions& options = {}) {
    return puller.emplace(source, kCut, std::vector{&device()}, allocator(), threads, options,
                          interrupt.get_token());
  }

  // How many pulls have begun, once no more do.
  int settled() const {
    for (int before = -1;;) {
      std::this_thread::sleep_for(kSettle);
      if (std::exchange(before, source.begun) == before) return before;
    }
  }
  bool published(int64_t version) {
    return eventually([&] { return puller->pick_up(0)->versions[0] == version; });
  }
  std::vector<float> values(const DenseSnapshot& snapshot) {
    return rig().download(snapshot.weights[0]);
  }
  auto pick_up_later(int thread) {
    return std::async(std::launch::async, [this, thread] { return puller->pick_up(thread); });
  }

  CountingSource source;
  std::stop_source interrupt;
  std::optional<DensePuller> puller;
};

using Live = DensePuller::Live;
constexpr int kForever = 1'000'000;
// It gives up at the fourth failure in a row, and waits for nothing.
constexpr RetryOptions kHasty = {.failures = 3, .seconds = 0};

TEST_P(PullerTest, PullsEverythingBeforeAThreadStartsAndThenSleeps) {
  start(1);
  EXPECT_EQ(settled(), 0);
  const Live live(*puller, 0);
  const auto snapshot = puller->pick_up(0);
  EXPECT_EQ(snapshot->weights[0].place(), device().place());
  EXPECT_THAT(values(*snapshot), Each(1));
  EXPECT_EQ(settled(), 1);
}

TEST_P(PullerTest, PullsWhenTheSlowestLiveThreadReachesTheThreshold) {
  start(2, {.threshold = 2, .most_stale_steps = 10});
  const Live first(*puller, 0), second(*puller, 1);
  for (int step = 0; step < 5; ++step) puller->advance(0);
  puller->advance(1);
  EXPECT_EQ(settled(), 2);
  puller->advance(1);
  EXPECT_TRUE(published(3));

  // The first thread's lead was used up by that pull.
  puller->advance(1);
  puller->advance(1);
  EXPECT_EQ(settled(), 3);
}

TEST_P(PullerTest, AFinishedThreadDoesNotStopRefreshes) {
  start(2, {.most_stale_steps = 10});
  const Live staying(*puller, 0);
  {
    const Live leaving(*puller, 1);
    puller->advance(0);
    EXPECT_EQ(settled(), 2);
  }
  EXPECT_TRUE(published(3));
  puller->advance(0);
  EXPECT_TRUE(published(4));
}

TEST_P(PullerTest, AThreadAtTheLimitForcesAPullPastAnIdleOneAndWaitsForIt) {
  start(2, {.most_stale_steps = 3});
  const Live busy(*puller, 0), idle(*puller, 1);
  source.held = true;
  puller->advance(0);
  puller->advance(0);
  EXPECT_THAT(puller->pick_up(0)->versions, Each(2));
  puller->advance(0);
  auto waiting = pick_up_later(0);
  EXPECT_TRUE(is_waiting(waiting));
  EXPECT_THAT(puller->pick_up(1)->versions, Each(2));
  source.release();
  EXPECT_THAT(waiting.get()->versions, Each(3));
}

TEST_P(PullerTest, StepsMadeDuringAPullAreNotCoveredByIt) {
  start(1, {.most_stale_steps = 10});
  const Live live(*puller, 0);
  source.held = true;
  puller->advance(0);
  ASSERT_TRUE(eventually([&] { return source.begun == 2; }));
  puller->advance(0);
  source.release();
  EXPECT_TRUE(published(3));
}

TEST_P(PullerTest, ASnapshotInUseIsNeverOverwritten) {
  start(1);
  const Live live(*puller, 0);
  const auto in_use = puller->pick_up(0);
  for (int pull = 0; pull < 5; ++pull) puller->refresh();
  EXPECT_THAT(values(*in_use), Each(1));
  EXPECT_THAT(values(*puller->pick_up(0)), Each(6));
}

TEST_P(PullerTest, AFailedPullAdvancesNoVersionAndIsRepeatedForItsTableAlone) {
  start(1, {.most_stale_steps = 2});
  const Live live(*puller, 0);
  source.failures_left[1] = kForever;
  puller->advance(0);
  ASSERT_TRUE(published(2));
  const auto partial = puller->pick_up(0);
  EXPECT_THAT(partial->versions, ElementsAre(2, 1));
  EXPECT_EQ(values(*partial).back(), 1);
  ASSERT_TRUE(eventually([&] { return source.begun > 4; }));
  EXPECT_EQ(source.pulls[0], 2);

  puller->advance(0);
  auto waiting = pick_up_later(0);
  EXPECT_TRUE(is_waiting(waiting));
  source.failures_left[1] = 0;
  EXPECT_THAT(waiting.get()->versions, ElementsAre(3, 2));
}

TEST_P(PullerTest, NothingIsPublishedUntilEveryTableHasCome) {
  start(1);
  source.failures_left[1] = 3;
  const Live live(*puller, 0);
  EXPECT_THAT(values(*puller->pick_up(0)), Each(1));
}

TEST_P(PullerTest, ASuccessEndsARunOfFailures) {
  start(1, {.retries = kHasty});
  for (int run = 1; run <= 4; ++run) {
    source.failures_left[0] = kHasty.failures;
    puller->refresh();
    EXPECT_THAT(puller->pick_up(0)->versions, Each(run));
  }
}

TEST_P(PullerTest, ALongRunOfFailuresNamesTheServerToEveryThread) {
  start(2, {.retries = kHasty});
  const Live live(*puller, 0);
  source.failures_left[1] = kHasty.failures + 1;
  const auto names_it = testing::ThrowsMessage<PeerError>(
      testing::AllOf(HasSubstr("host1:1"), HasSubstr("it is down")));
  EXPECT_THAT([&] { puller->refresh(); }, names_it);
  EXPECT_THAT([&] { puller->pick_up(1); }, names_it);
}

TEST_P(PullerTest, ARefusalIsNotRetried) {
  start(1);
  source.refusing = true;
  EXPECT_THROW(puller->refresh(), InputError);
  EXPECT_EQ(source.begun, 1);
}

TEST_P(PullerTest, AStopRequestEndsTheRetries) {
  start(1);
  source.failures_left[0] = kForever;
  auto waiting = std::async(std::launch::async, [&] { puller->refresh(); });
  EXPECT_TRUE(is_waiting(waiting));
  interrupt.request_stop();
  EXPECT_THROW(waiting.get(), Interrupted);
}

TEST_P(PullerTest, StoppingGivesEveryThreadTheFinalWeights) {
  start(2, {.threshold = 4});
  const Live live(*puller, 0);
  puller->advance(0);
  puller->stop();
  for (int step = 0; step < 10; ++step) puller->advance(0);
  for (const int thread : {0, 1}) EXPECT_THAT(values(*puller->pick_up(thread)), Each(2));
  EXPECT_EQ(settled(), 2);
}

TEST_P(PullerTest, BusyThreadsSeeWholeSnapshotsInOrder) {
  constexpr int kThreads = 3;
  start(kThreads, {.most_stale_steps = 2});
  std::vector<std::jthread> threads;
  threads.reserve(kThreads);
  for (int thread = 0; thread < kThreads; ++thread) {
    threads.emplace_back([&, thread] {
      const Live live(*puller, thread);
      std::vector<int64_t> seen;
      for (int step = 0; step < 30 * (thread + 1); ++step) {
        const auto snapshot = puller->pick_up(thread);
        EXPECT_THAT(values(*snapshot), Each(snapshot->versions[0]));
        EXPECT_GT(snapshot->versions[0], step >= 2 ? seen[step - 2] : 0);
        seen.push_back(snapshot->versions[0]);
        puller->advance(thread);
      }
    });
  }
}

INSTANTIATE_TEST_SUITE_P(On, PullerTest, all_devices(), device_name);

TEST(PullerOnSim, EachDeviceHasOneCopyThatIsWholeWhenPublished) {
  const SimOptions slow = {.copy_time = std::chrono::milliseconds(5)};
  SimDevice first(slow), second({.index = 1, .copy_time = slow.copy_time});
  Allocator allocator({&first, &second});
  CountingSource source;
  {
    DensePuller puller(source, kCut, {&first, &second}, allocator, 4);
    puller.refresh();
    puller.refresh();
    const auto snapshot = puller.pick_up(0);
    EXPECT_EQ(puller.pick_up(3), snapshot);
    EXPECT_GT(allocator.used(Place::pinned()), 0);
    for (int index = 0; SimDevice* device : {&first, &second}) {
      const Tensor& weights = snapshot->weights[index++];
      EXPECT_EQ(weights.place(), device->place());
      std::vector<float> values(kCut.size());
      device->make_stream("compute")->copy(weights.bytes(),
                                           std::as_writable_bytes(std::span(values)));
      EXPECT_THAT(values, Each(2));
    }
  }
  EXPECT_THAT(first.faults(), testing::IsEmpty());
  EXPECT_THAT(second.faults(), testing::IsEmpty());
}

TEST(RetryPolicy, GivesUpOnlyPastBothLimitsAndBacksOffUntilThen) {
  using std::chrono::seconds;
  const Clock::time_point start;
  RetryPolicy many({.failures = 20, .seconds = 60});
  std::set<Clock::duration> waits;
  for (int failure = 0; failure < 100; ++failure)
    waits.insert(many.failed("a:1", "down", start) - start);
  EXPECT_GT(waits.size(), 5);
  EXPECT_EQ(*waits.rbegin(), seconds(1));
  EXPECT_THROW(many.failed("a:1", "down", start + seconds(60)), PeerError);

  RetryPolicy slow({.failures = 20, .seconds = 60});
  for (int failure = 0; failure < 20; ++failure)
    slow.failed("a:1", "down", start + seconds(100 * failure));
  EXPECT_THROW(slow.failed("a:1", "down", start + seconds(2000)), PeerError);
}

}  // namespace
}  // namespace spate::test
