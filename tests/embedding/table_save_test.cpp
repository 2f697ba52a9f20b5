#include <gmock/gmock.h>

#include "spate/base/error.h"
#include "spate/embedding/table.h"
#include "tests/embedding/table_helpers.h"

namespace spate::test {
namespace {

void copy_section(const Table& from, Table& to, Section section, std::optional<int64_t> since = {},
                  int parts = 1) {
  const Table::Frozen frozen(from);
  to.restore_step(frozen.last_step());
  int64_t rows = 0;
  for (int part = parts - 1; part >= 0; --part) {
    frozen.save(section, since, {part, parts}, [&](const NamedTensors& piece) {
      rows += piece.at("key").rows();
      to.restore(section, piece);
    });
  }
  EXPECT_EQ(rows, frozen.count(section, since));
}

class TableSaveTest : public testing::Test {
 protected:
  Allocator allocator;
  TaskPool pool{2};
};

TEST_F(TableSaveTest, ARestoredTableCarriesOnBitForBit) {
  Table unbroken(churning_options(), allocator, pool);
  train(unbroken, 0, 150);

  auto table = std::make_unique<Table>(churning_options(), allocator, pool);
  int64_t step = 0;
  for (const auto& [until, parts] : {std::pair{3, 1}, {49, 3}, {50, 5}, {111, 100}}) {
    train(*table, std::exchange(step, until), until);
    auto restored = std::make_unique<Table>(churning_options(), allocator, pool);
    copy_section(*table, *restored, Section::kRows, {}, parts);
    copy_section(*table, *restored, Section::kCandidates, {}, parts);
    table = std::move(restored);
  }
  train(*table, step, 150);
  EXPECT_TRUE(same_contents(*table, unbroken));
  EXPECT_EQ(table->usage().rows_by_space, unbroken.usage().rows_by_space);
}

TEST_F(TableSaveTest, BasePlusDeltasEqualsAFullSave) {
  Table table(churning_options(), allocator, pool);
  Table follower(churning_options(), allocator, pool);
  train(table, 0, 60);
  copy_section(table, follower, Section::kRows);
  for (int64_t step = 60; step < 120; step += 4) {
    const int64_t since = table.last_step();
    train(table, step, step + 4);
    ASSERT_FALSE(contents(table, Section::kEvicted, since).empty());
    ASSERT_LT(contents(table, Section::kRows, since).size(), table.rows() / 2);
    copy_section(table, follower, Section::kEvicted, since, 2);
    copy_section(table, follower, Section::kRows, since, 3);
    ASSERT_TRUE(contents(follower, Section::kRows) == contents(table, Section::kRows));
  }
}

TEST_F(TableSaveTest, DropsAnyKeysAndStillFindsTheRest) {
  Table table({}, allocator, pool);
  std::vector<uint64_t> keys = key_range(0, 20'000);
  push(table, {keys}, 0);
  const size_t width = table.width();
  const auto rows_of = [&](std::span<const uint64_t> some) {
    std::vector<float> rows(some.size() * width);
    table.look_up(some, rows);
    return rows;
  };
  std::ranges::sort(keys, {}, [](uint64_t key) { return hash_of(7, key); });
  while (!keys.empty()) {
    const std::vector<uint64_t> dropped(keys.begin() + std::ssize(keys) / 2, keys.end());
    keys.resize(keys.size() / 2);
    const std::vector<float> before = rows_of(keys);
    for (int twice = 0; twice < 2; ++twice)
      table.restore(Section::kEvicted, {{"key", Tensor::of(allocator, dropped)}});
    ASSERT_EQ(table.rows(), std::ssize(keys));
    ASSERT_TRUE(rows_of(keys) == before);
    ASSERT_TRUE(rows_of(dropped) == std::vector<float>(dropped.size() * width));
  }
  EXPECT_EQ(table.usage().rows_by_space.size(), 0);
}

TEST_F(TableSaveTest, OffersNoDeltaOnceEvictionsAreForgotten) {
  Table table(churning_options(), allocator, pool);
  train(table, 0, 150);
  EXPECT_FALSE(Table::Frozen(table).has_changes_since(10));
  EXPECT_THROW(contents(table, Section::kRows, 10), UsageError);

  Table restored(churning_options(), allocator, pool);
  copy_section(table, restored, Section::kRows);
  EXPECT_TRUE(Table::Frozen(restored).has_changes_since(149));
  EXPECT_FALSE(Table::Frozen(restored).has_changes_since(148));
}

TEST_F(TableSaveTest, SavesInBoundedMemory) {
  Table table({}, allocator, pool);
  push(table, {key_range(0, 50'000)}, 0);
  const size_t before = allocator.used(Place::host());
  int64_t rows = 0;
  Table::Frozen(table).save(Section::kRows, {}, {}, [&](const NamedTensors& piece) {
    EXPECT_LE(allocator.used(Place::host()), before + kMiB);
    rows += piece.at("key").rows();
  });
  EXPECT_EQ(rows, 50'000);
}

TEST_F(TableSaveTest, HoldsALowerCapWhileItIsRestored) {
  Table table({}, allocator, pool);
  push(table, {key_range(1000, 100'000)}, 0);
  Sightings useful{key_range(0, 1000)};
  std::ranges::fill(useful.clicks, 1);
  push(table, useful, 0);

  Allocator own;
  Table capped({.max_bytes = 2 * kMiB}, own, pool);
  copy_section(table, capped, Section::kRows);
  EXPECT_LE(capped.bytes(), 2 * kMiB);
  EXPECT_LE(own.peak(Place::host()), 3 * kMiB);
  EXPECT_EQ(count_with_rows(capped, useful.keys), 1000);
}

TEST_F(TableSaveTest, ScoresWithoutPayingForOptimiserState) {
  Table table({.dim = 0}, allocator, pool);
  Table scoring({.dim = 0, .trainable = false}, allocator, pool);
  push(table, {key_range(0, 400'000)}, 0);
  Table::Frozen(table).save(Section::kRows, {}, {}, [&](const NamedTensors& piece) {
    scoring.restore(
        Section::kRows,
        {{"key", piece.at("key")}, {"space", piece.at("space")}, {"weights", piece.at("weights")}});
  });
  EXPECT_EQ(scoring.digest(), table.digest());
  EXPECT_LT(scoring.bytes(), 0.7 * static_cast<double>(table.bytes()));
  EXPECT_THROW(push(scoring, {{1}}, 1), UsageError);
}

TEST_F(TableSaveTest, KeepsStepsBeyondThirtyTwoBits) {
  constexpr int64_t kLate = (int64_t{1} << 40) + 5;
  Table table({}, allocator, pool);
  push(table, {{1}}, 5);
  push(table, {{2}}, kLate);
  push(table, {{3}}, 6);
  EXPECT_EQ(table.last_step(), kLate);
  EXPECT_THAT(contents(table, Section::kRows, kLate),
              testing::ElementsAre(testing::Key(2), testing::Key(3)));
}

TEST_F(TableSaveTest, RefusesPiecesThatDoNotFit) {
  Table table({.dim = 4}, allocator, pool);
  push(table, {{1, 2}}, 9);
  Table wider({.dim = 5}, allocator, pool);
  EXPECT_THROW(copy_section(table, wider, Section::kRows), InputError);

  Table earlier({.dim = 4}, allocator, pool);
  Table::Frozen(table).save(Section::kRows, {}, {}, [&](const NamedTensors& piece) {
    EXPECT_THROW(earlier.restore(Section::kRows, piece), InputError);
  });
  EXPECT_THROW(earlier.restore(Section::kEvicted, {}), InputError);
  EXPECT_THROW(earlier.restore_step(-1), InputError);
}

}  // namespace
}  // namespace spate::test
