#include "spate/embedding/table.h"

#include <gmock/gmock.h>

#include <atomic>
#include <thread>

#include "spate/base/error.h"
#include "spate/base/part.h"
#include "tests/embedding/embeddings_contract.h"

namespace spate::test {
namespace {

std::unique_ptr<Embeddings> make_table(const TableOptions& options, Allocator& allocator,
                                       TaskPool& pool) {
  return std::make_unique<Table>(options, allocator, pool);
}

INSTANTIATE_TEST_SUITE_P(Table, EmbeddingsContract, testing::Values(&make_table));

class TableTest : public testing::Test {
 protected:
  Allocator allocator;
  TaskPool pool{2};
};

TEST_F(TableTest, TakesNoMemoryUntilAPush) {
  Table table({.min_count = {1, 2}}, allocator, pool);
  pull(table, {key_range(0, 1000)});
  look_up(table, key_range(0, 1000));
  EXPECT_EQ(table.rows(), 0);
  EXPECT_EQ(allocator.used(Place::host()), 0);
}

TEST_F(TableTest, KeepsEveryRowAsItGrows) {
  Table table({.dim = 2}, allocator, pool);
  const Sightings all{key_range(0, 150'000)};
  const auto promised = pull(table, all);
  for (int64_t step = 0; step < 15; ++step)
    push(table, {key_range(step * 10'000, 10'000)}, step, 0);
  EXPECT_EQ(table.rows(), 150'000);
  EXPECT_TRUE(look_up(table, all.keys) == promised);
  EXPECT_EQ(count_with_rows(table, key_range(150'000, 1000)), 0);
}

TEST_F(TableTest, ReportsItsBytesAndGrowsWithoutACopy) {
  Table table({}, allocator, pool);
  for (int64_t step = 0; step < 38; ++step) push(table, {key_range(step * 10'000, 10'000)}, step);
  const auto bytes = static_cast<double>(table.bytes());
  EXPECT_NEAR(static_cast<double>(allocator.used(Place::host())), bytes, 0.01 * bytes);
  EXPECT_LT(static_cast<double>(allocator.peak(Place::host())), 1.02 * bytes);
  EXPECT_LE(table.bytes(), 112 * table.rows());
}

TEST_F(TableTest, CountsRowsAndBytesByNamespace) {
  Table table({.eviction = {.sweep_every = 1, .max_unseen_steps = 1}}, allocator, pool);
  push(table, {.keys = {1, 2, 3, 4}, .spaces = {0, 2, 2, 2}}, 0);
  const TableUsage usage = table.usage();
  EXPECT_THAT(usage.rows_by_space, testing::ElementsAre(1, 0, 3));
  EXPECT_EQ(usage.bytes_in(0), usage.bytes / 4);
  EXPECT_EQ(usage.bytes_in(9), 0);

  push(table, {{1}}, 2);
  EXPECT_THAT(table.usage().rows_by_space, testing::ElementsAre(1));
}

TEST_F(TableTest, DigestsKeysAndWeightsInAnyOrder) {
  Table forwards({}, allocator, pool);
  Table backwards({}, allocator, pool);
  Sightings seen{key_range(0, 1000)};
  push(forwards, seen, 0);
  std::ranges::reverse(seen.keys);
  push(backwards, seen, 5);
  EXPECT_EQ(forwards.digest(), backwards.digest());
  push(backwards, {{7}}, 6, 1e-4F);
  EXPECT_NE(forwards.digest(), backwards.digest());
}

TEST_F(TableTest, DoesNotDependOnTheNumberOfThreads) {
  TaskPool alone(1);
  TaskPool many(4);
  Table first(churning_options(), allocator, alone);
  Table second(churning_options(), allocator, many);
  train(first, 0, 100);
  train(second, 0, 100);
  EXPECT_TRUE(same_contents(first, second));
}

TEST_F(TableTest, TakesKeysThatAreGroupedAsItTakesAnyOthers) {
  std::vector<uint64_t> keys = key_range(0, 150);  // so some shards get none
  std::ranges::sort(keys, {}, key_group);
  const std::vector<uint16_t> spaces(keys.size());
  const std::vector<float> counts(keys.size(), 1);
  const auto digest = [&](bool grouped) {
    Table table({.dim = 2}, allocator, pool);
    std::vector<float> gradients(keys.size() * table.width());
    for (int i = 0; float& gradient : gradients) gradient = static_cast<float>(i++);
    table.push({keys, spaces, counts, counts, grouped}, gradients, 0);
    EXPECT_EQ(count_with_rows(table, keys), 150);
    return table.digest();
  };
  EXPECT_EQ(digest(true), digest(false));
}

TEST_F(TableTest, AdmitsNothingOnASecondPass) {
  Table table({.min_count = {2}}, allocator, pool);
  push(table, {key_range(0, 1000)}, 0);
  push(table, {key_range(0, 10)}, 1);
  table.count_sightings(false);
  push(table, {key_range(0, 1000)}, 2);
  EXPECT_EQ(table.rows(), 10);
}

TEST_F(TableTest, IsNotFloodedByOneOffKeys) {
  Table table({.min_count = {2}, .max_candidate_bytes = 256 * kKiB}, allocator, pool);
  int64_t step = 0;
  for (; step < 300; ++step) push(table, {key_range(step * 1000, 1000)}, step);
  EXPECT_EQ(table.rows(), 0);
  EXPECT_LE(allocator.used(Place::host()), 256 * kKiB);

  push(table, {key_range((step - 1) * 1000, 1000)}, step);
  EXPECT_EQ(table.rows(), 1000);
}

TEST_F(TableTest, EvictsByDecayedShowsAndClicks) {
  const EvictionOptions eviction{
      .half_life = 10, .click_weight = 10, .sweep_every = 20, .min_score = 1};
  Table table({.eviction = eviction}, allocator, pool);
  push(table, {.keys = {1, 2, 3, 4}, .shows = {3, 5, 1, 3}, .clicks = {0, 0, 1, 0}}, 0);
  push(table, {{4}}, 10);
  EXPECT_EQ(push(table, {}, 19), Changed::kPushedRows);
  // The scores are now 3/4, 5/4, 11/4 and 3/4 + 1/2.
  EXPECT_EQ(push(table, {}, 20), Changed::kOtherRowsToo);
  EXPECT_EQ(count_with_rows(table, {1}), 0);
  EXPECT_EQ(count_with_rows(table, {2, 3, 4}), 3);
}

TEST_F(TableTest, GivesBackTheMemoryOfEvictedRows) {
  Table table({.eviction = {.sweep_every = 1, .max_unseen_steps = 1}}, allocator, pool);
  const Sightings seen{key_range(0, 20'000)};
  const auto fresh = pull(table, seen);
  push(table, seen, 0);
  push(table, {}, 2);
  EXPECT_EQ(allocator.used(Place::host()), 0);
  EXPECT_TRUE(pull(table, seen) == fresh);
}

TEST_F(TableTest, HoldsItsCapByEvictingTheLeastUseful) {
  constexpr size_t kCap = 4 * kMiB;
  Table table({.max_bytes = kCap}, allocator, pool);
  Sightings useful{key_range(0, 2000)};
  std::ranges::fill(useful.clicks, 1);
  push(table, useful, 0);
  for (int64_t step = 1; step <= 100; ++step) {
    push(table, {key_range(step * 2000, 2000)}, step);
    ASSERT_LE(table.bytes(), kCap);
  }
  EXPECT_GE(table.bytes(), 0.9 * kCap);
  EXPECT_LE(allocator.peak(Place::host()), kCap);
  EXPECT_EQ(count_with_rows(table, useful.keys), 2000);
  EXPECT_EQ(count_with_rows(table, key_range(2000, 2000)), 0);
  EXPECT_EQ(count_with_rows(table, key_range(200'000, 2000)), 2000);
}

TEST_F(TableTest, RefusesOptionsOutOfRange) {
  const auto refuses = [&](const TableOptions& options, const char* flag) {
    EXPECT_THAT([&] { return Table(options, allocator, pool).rows(); },
                testing::ThrowsMessage<InputError>(testing::HasSubstr(flag)));
  };
  refuses({.dim = 0, .wide = false}, "--dim");
  refuses({.min_count = {1, 70'000}}, "--min-count");
  refuses({.max_bytes = 1000}, "--max-table-memory");
}

// Every push moves all the weights of a row alike, so a torn row would have two values.
TEST_F(TableTest, KeepsRowsWholeUnderConcurrentUse) {
  Table table({.init_scale = 0, .max_bytes = 512 * kKiB}, allocator, pool);
  std::atomic<int64_t> torn = 0;
  const auto check = [&](std::span<const float> rows) {
    for (size_t at = 0; at < rows.size(); ++at) torn += rows[at] != rows[at - at % 17] ? 1 : 0;
  };
  const auto repeat = [](auto action) {
    return std::jthread([action] {
      for (int64_t step = 0; step < 40; ++step) action(step);
    });
  };
  std::atomic<int> evictions = 0;
  const auto update = [&](int64_t step) {
    if (push(table, {key_range(step * 300, 2000)}, step) == Changed::kOtherRowsToo) ++evictions;
  };
  {
    const auto pusher = repeat(update);
    const auto pusher_in_pool =
        repeat([&](int64_t step) { pool.submit([&] { update(step); }).get(); });
    const auto puller = repeat([&](int64_t step) { check(pull(table, {key_range(step, 2000)})); });
    const auto saver = repeat([&](int64_t) {
      const Table::Frozen frozen(table);
      pool.parallel_for(3, [&](int64_t part) {
        frozen.save(Section::kRows, {}, {static_cast<int>(part), 3},
                    [&](const NamedTensors& piece) { check(piece.at("weights").host<float>()); });
      });
    });
  }
  EXPECT_EQ(torn, 0);
  EXPECT_GT(evictions, 0);
}

}  // namespace
}  // namespace spate::test
