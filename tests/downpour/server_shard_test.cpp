#include "spate/downpour/server_shard.h"

#include "tests/device/devices.h"
#include "tests/downpour/waiting.h"
#include "tests/embedding/table_helpers.h"

namespace spate::test {
namespace {

class ShardTest : public testing::Test {
 protected:
  ServerShard make(size_t most_bytes = SIZE_MAX) {
    return {options,
            {rig.device(), rig.allocator(), rig.compute(), rig.kernels()},
            rig.pool(),
            most_bytes};
  }
  static void push_rows(ServerShard& to, const Stamp& stamp, const Sightings& seen = {{1, 2}},
                        float gradient = 1) {
    to.push(stamp, seen.counts(), std::vector(seen.keys.size() * 2, gradient), {}, true);
  }
  static int64_t dense_version(ServerShard& of) {
    std::vector<float> values(4);
    return of.pull_dense(0, values);
  }

  Rig rig{open_cpu({})};
  ShardOptions options = {.table = {.dim = 1}, .dense = {.tables = 1, .table_size = 4}};
  ServerShard shard = make();
  const std::vector<float> ones = std::vector(4, 1.0F);
};

TEST_F(ShardTest, APushThatIsSentAgainIsAppliedOnceEvenAfterARestart) {
  push_rows(shard, {.sender = 7, .sequence = 1});
  shard.push_dense({.sender = 7, .sequence = 2}, 0, ones);
  const uint64_t digest = shard.table().digest();
  push_rows(shard, {.sender = 7, .sequence = 1});
  shard.push_dense({.sender = 7, .sequence = 2}, 0, ones);
  EXPECT_EQ(shard.table().digest(), digest);
  EXPECT_EQ(dense_version(shard), 1);

  const ServerShard::State state = ServerShard::Pause(shard).state();
  ServerShard restarted = make();
  restarted.restore(state.dense, state.rest);
  restarted.push_dense({.sender = 7, .sequence = 2}, 0, ones);
  EXPECT_EQ(dense_version(restarted), 1);

  std::vector<float> expected(4), found(4);
  for (ServerShard* each : {&shard, &restarted})
    each->push_dense({.sender = 8, .sequence = 1}, 0, ones);
  EXPECT_EQ(shard.pull_dense(0, expected), 2);
  restarted.pull_dense(0, found);
  EXPECT_EQ(found, expected);
}

TEST_F(ShardTest, GivesNoReceiptForAWindowWithAGapHoweverOftenItRestarts) {
  push_rows(shard, {7, 1});
  EXPECT_TRUE(shard.confirm({7, 1}, 0, 0));
  EXPECT_FALSE(shard.confirm({7, 2}, 1, 1));
  push_rows(shard, {7, 3});
  push_rows(shard, {7, 4});

  const ServerShard::State state = ServerShard::Pause(shard).state();
  ServerShard restarted = make();
  restarted.restore(state.dense, state.rest);
  EXPECT_FALSE(restarted.confirm({7, 3}, 1, 1));
  EXPECT_TRUE(restarted.confirm({7, 4}, 3, 2));
  EXPECT_TRUE(restarted.confirm({8, 0}, 0, 3));  // all its rows were bad
  EXPECT_THAT(restarted.receipts().windows.words, testing::ElementsAre(0b1101));
  EXPECT_THROW(restarted.confirm({7, 4}, 3, kMostWindows), InputError);
}

TEST_F(ShardTest, DropsPushesOfAClosedPass) {
  shard.close_pass(0);
  push_rows(shard, {1, 1, 0});
  shard.push_dense({1, 2, 0}, 0, ones);
  EXPECT_EQ(shard.table().rows(), 0);
  EXPECT_EQ(dense_version(shard), 0);
  push_rows(shard, {1, 3, 1});
  EXPECT_EQ(shard.table().rows(), 2);
}

TEST_F(ShardTest, RefusesWhatMakesNoSenseAndChangesNothing) {
  const Stamp stamp = {1, 1};
  for (const float bad : {NAN, INFINITY, -1e30F}) {
    EXPECT_THROW(push_rows(shard, stamp, {{1}}, bad), Diverged);
    EXPECT_THROW(shard.push_dense(stamp, 0, std::vector(4, bad)), Diverged);
    EXPECT_THROW(push_rows(shard, stamp, {.keys = {1}, .shows = {bad}}), InputError);
    const Tensor square = Tensor::of(rig.allocator(), std::vector(4, bad));
    EXPECT_THROW(shard.load_dense(0, {{"values@square", square}}), InputError);
  }
  EXPECT_THROW(push_rows(shard, stamp, {.keys = {1}, .spaces = {0, 0}}), InputError);
  EXPECT_THROW(shard.push(stamp, Sightings{{1}}.counts(), ones, {}, true), InputError);
  EXPECT_THROW(shard.push(stamp, {}, {}, INT64_MAX, true), InputError);
  EXPECT_THROW(shard.push_dense(stamp, 1, ones), InputError);
  EXPECT_THROW(shard.push_dense(stamp, 0, std::vector(3, 1.0F)), InputError);
  EXPECT_EQ(shard.changes(), 0);

  push_rows(shard, stamp);
  EXPECT_THROW(shard.load_dense(0, {{"values", Tensor::of(rig.allocator(), ones)}}), InputError);

  options.table.part = {1 - Part::holder_of(1, 2), 2};
  ServerShard other = make();
  EXPECT_THROW(push_rows(other, stamp, {{1}}), InputError);
}

TEST_F(ShardTest, RefusesToGrowPastItsMemory) {
  ServerShard small = make(16 * kMiB);
  const auto fill = [&] {
    for (uint64_t push = 1; push < 200; ++push)
      push_rows(small, {1, push}, {key_range(push << 20, 10'000)});
  };
  EXPECT_THAT(fill, testing::ThrowsMessage<OutOfMemory>(testing::HasSubstr("--max-memory")));
  EXPECT_LT(small.table().bytes(), 26 * kMiB);
  options.dense.table_size = 1 << 20;
  EXPECT_THROW(make(16 * kMiB), InputError);
}

TEST_F(ShardTest, APauseHoldsPushesButNotPulls) {
  const ServerShard::Pause pause(shard);
  EXPECT_THROW(push_rows(shard, {1, 1}), Busy);
  std::vector<float> rows(2);
  shard.pull(std::array<uint64_t, 1>{1}, std::array<uint16_t, 1>{}, rows);
  EXPECT_NE(rows[0], 0);
}

// Each push shows every key once, so a whole row's count is the sender's sequence.
TEST_F(ShardTest, ASaveAmongPushesHasWholeRowsAndTheirSequenceNumbers) {
  options.table.eviction.half_life = INT64_MAX;
  ServerShard busy = make();
  const std::jthread pusher([&](const std::stop_token& stop) {
    for (uint64_t push = 1; !stop.stop_requested(); ++push) {
      try {
        push_rows(busy, {9, push}, {key_range(0, 300)});
      } catch (const Busy&) {
        --push;
      }
      std::this_thread::yield();
    }
  });
  for (int64_t save = 1; save <= 20; ++save) {
    ASSERT_TRUE(eventually([&] { return busy.steps() >= save; }));
    const ServerShard::Pause pause(busy);
    const uint64_t sequence = pause.state().rest.at("server/senders").host<uint64_t>()[1];
    Table::Frozen(busy.table()).save(Section::kRows, {}, {}, [&](const NamedTensors& piece) {
      EXPECT_THAT(piece.at("shows").host<float>(), testing::Each(static_cast<float>(sequence)));
    });
  }
}

}  // namespace
}  // namespace spate::test
