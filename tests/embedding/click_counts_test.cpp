#include "spate/embedding/click_counts.h"

#include <gmock/gmock.h>

#include "tests/embedding/table_helpers.h"

namespace spate::test {
namespace {

class ClickCountsTest : public testing::Test {
 protected:
  static TableOptions options(int64_t run) {
    return {.dim = 2,
            .eviction = {.half_life = int64_t{1} << 40},
            .counts = true,
            .click_rate = 0.25F,
            .run = run};
  }
  static void show(Table& table, float shows, float clicks) {
    push(table, {.keys = {7}, .shows = {shows}, .clicks = {clicks}}, table.last_step() + 1);
  }
  static ClickCounts in_training(Table& table) { return ClickCounts::of(pull(table, {{7}})); }

  Allocator allocator;
  TaskPool pool{1};
};

TEST_F(ClickCountsTest, EachPassSeesOnlyItsOwnEarlierRows) {
  Table table(options(0), allocator, pool);
  for (int64_t pass = 0; pass < 3; ++pass) {
    table.begin_pass(pass);
    EXPECT_EQ(in_training(table).log_shows, 0);
    EXPECT_EQ(in_training(table).lift, 0);
    show(table, 4, 3);
    EXPECT_FLOAT_EQ(in_training(table).lift, std::log((2 + 3 / 0.25F) / (2 + 1 / 0.75F)));
    show(table, 6, 0);
  }
  table.begin_pass(3);
  const ClickCounts scored = ClickCounts::of(look_up(table, {7}));
  EXPECT_EQ(scored.shows, 10);
  EXPECT_EQ(scored.clicks, 3);
}

TEST_F(ClickCountsTest, RowsThatAreNewAddToThoseOfTheLastPass) {
  Table table(options(0), allocator, pool);
  table.begin_pass(2);
  show(table, 4, 3);
  table.begin_pass(0);
  show(table, 1, 1);
  EXPECT_EQ(in_training(table).shows, 5);
}

TEST_F(ClickCountsTest, ALaterRunTakesBackOnlyWhatItAdded) {
  Table first(options(0), allocator, pool);
  show(first, 4, 3);
  Table later(options(1), allocator, pool);
  later.restore_step(first.last_step());
  Table::Frozen(first).save(Section::kRows, std::nullopt, {}, [&](const NamedTensors& piece) {
    later.restore(Section::kRows, piece);
  });
  for (int64_t pass = 0; pass < 2; ++pass) {
    later.begin_pass(pass);
    EXPECT_EQ(in_training(later).shows, 4);
    EXPECT_EQ(in_training(later).clicks, 3);
    show(later, 2, 2);
  }
}

TEST_F(ClickCountsTest, APushLearnsAtItsShareOfTheRate) {
  const auto step_at = [&](float rate_scale) {
    Table table(options(0), allocator, pool);
    const Sightings seen = {{7}};
    const float before = pull(table, seen)[0];
    KeyCounts counts = seen.counts();
    counts.rate_scale = rate_scale;
    table.push(counts, std::vector<float>(table.width(), 1), 1);
    return look_up(table, {7})[0] - before;
  };
  EXPECT_LT(step_at(1), 0);
  EXPECT_NEAR(step_at(0.25F), step_at(1) / 4, 1e-6);
}

}  // namespace
}  // namespace spate::test
