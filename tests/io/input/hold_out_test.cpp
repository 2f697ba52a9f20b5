// Which rows are held out: never a copy of a training row, and the latest if rows have a time.

#include <set>

#include "spate/base/random.h"
#include "tests/comm/ranks.h"
#include "tests/io/input/files.h"

namespace spate {
namespace {

class HeldOut : public Files {
 protected:
  // A row's weight is its number, and its time rises with it.
  static std::string timed_log(int64_t rows) {
    return table("label,n,user,at", rows, [](int64_t i) {
      return fmt::format("{},{},u{},2024-03-01 {:02}:{:02}:{:02}", hash_of(1, i) % 2, i,
                         hash_of(2, i) % 5000, i / 3600, i / 60 % 60, i % 60);
    });
  }

  std::string time_column(std::string_view header, const std::function<std::string(int64_t)>& line,
                          const InputOptions& given = {}, const std::string& usual = {}) {
    Dataset data =
        open(write("log", table(fmt::format("label,{}", header), 200,
                                [&](int64_t i) { return fmt::format("{},{}", i % 2, line(i)); })),
             given);
    return data.find_time(data.infer_schema(), usual).value_or(RowTime()).column;
  }

  const InputOptions options{.weight = "n"};
  const TrainingOrder order{.batch_size = 200, .hold_out = true};
};

TEST_F(HeldOut, CopiesOfARowFallOnOneSide) {
  // In the larger, only some chunks are drawn from, and the copies are in the others.
  for (const int64_t distinct : {3000, 270'000}) {
    const std::string text = table("label,n,user,item", 2 * distinct, [&](int64_t i) {
      const int64_t row = i % distinct;
      return fmt::format("{},{},u{},i{}", hash_of(1, row) % 2, i, row / 100, row % 100);
    });
    Dataset data = open(write("twice", text), options);
    const Numbers held = numbers_of(*data.held_out_rows(data.infer_schema(), {}));
    EXPECT_THAT(static_cast<double>(held.size()) / static_cast<double>(2 * distinct),
                testing::AllOf(testing::Gt(0.08), testing::Lt(0.16)));
    std::set<int64_t> rows;
    for (const int64_t number : held) rows.insert(number % distinct);
    EXPECT_EQ(2 * rows.size(), held.size());
  }
}

TEST_F(HeldOut, CopiesMayDifferInTheirTimeAndTheirOwnId) {
  const std::string text = table("label,n,user,request,at", 4000, [](int64_t i) {
    return fmt::format("{},{},u{},r{},2024-03-{:02} 10:00", hash_of(1, i / 2) % 2, i, i / 2, i,
                       1 + i % 28);
  });
  Dataset data = open(write("twice", text), options);
  const Numbers held = numbers_of(*data.held_out_rows(data.infer_schema(), order));
  ASSERT_GT(held.size(), 200);
  for (const int64_t number : held) EXPECT_TRUE(std::ranges::contains(held, number ^ 1));
}

TEST_F(HeldOut, RowsThatMerelyLookAlikeAreDrawnOneByOne) {
  using Line = std::function<std::string(int64_t)>;
  const Line separate_events = [](int64_t i) { return fmt::format("u{}", i % 1000); };
  const Line few_kinds = [](int64_t i) { return fmt::format("u{}", i % 3); };
  const Line no_features = [](int64_t i) { return fmt::format("r{}", i); };
  for (const Line& feature : {separate_events, few_kinds, no_features}) {
    Dataset data =
        open(write("log", table("label,n,user", 4000,
                                [&](int64_t i) {
                                  return fmt::format("{},{},{}", hash_of(1, i) % 2, i, feature(i));
                                })),
             options);
    const Schema schema = data.infer_schema();
    EXPECT_EQ(numbers_of(*data.held_out_rows(schema, {})),
              numbers_of(*data.held_out_rows(schema, {.format = 1})));
  }
}

TEST_F(HeldOut, AreTheLatestByATimeThatIsFound) {
  Dataset data = open(write("log", timed_log(10'000)), options);
  const Schema schema = data.infer_schema();
  const std::optional<RowTime> time = data.find_time(schema);
  ASSERT_TRUE(time && data.hold_out_by(schema, *time));
  EXPECT_EQ(numbers_of(*data.held_out_rows(schema, order)), counting(9000, 10'000));
  EXPECT_EQ(ascending(numbers_of(*data.training_rows(schema, order))), counting(0, 9000));

  TrainingOrder both = order;
  both.same_period = true;
  Numbers earlier = numbers_of(*data.same_period_rows(schema, both));
  EXPECT_NEAR(static_cast<double>(earlier.size()), 900, 150);
  std::ranges::copy(numbers_of(*data.training_rows(schema, both)), std::back_inserter(earlier));
  EXPECT_EQ(ascending(earlier), counting(0, 9000));
}

TEST_F(HeldOut, AreTheLatestHoweverTheTimeIsSpelt) {
  const std::string log = table("label,n,user,ts", 2000, [](int64_t i) {
    const std::string time = i < 1000 ? fmt::format("20240314{:02}", i / 50)
                                      : fmt::format("2024-03-15 {:02}:00", i / 50 - 20);
    return fmt::format("{},{},u{},{}", i % 2, i, i % 7, time);
  });
  Dataset data = open(write("log", log), {.weight = "n", .time = "ts"});
  EXPECT_EQ(numbers_of(*data.held_out_rows(data.infer_schema(), order)), counting(1800, 2000));
}

TEST_F(HeldOut, EndInOrderOnlyIfNothingButTimeOrdersThem) {
  constexpr int64_t kRows = 30'000;
  const auto in_order = [&](const std::function<int64_t(int64_t)>& time_of) {
    Dataset data = open(write("log", table("label,ts", kRows, [&](int64_t i) {
                                return fmt::format("{},{}", i % 2, 1'700'000'000 + time_of(i));
                              })));
    const Schema schema = data.infer_schema();
    EXPECT_TRUE(data.hold_out_by(schema, data.find_time(schema).value()));
    return data.ends_in_order(schema);
  };
  EXPECT_TRUE(in_order([](int64_t i) { return i / 5; }));
  EXPECT_TRUE(in_order([](int64_t i) { return i + static_cast<int64_t>(mix(i) % 50); }));
  EXPECT_FALSE(in_order([](int64_t i) { return -i; }));
  EXPECT_FALSE(in_order([](int64_t i) { return static_cast<int64_t>(mix(i) % kRows); }));
  EXPECT_FALSE(in_order([](int64_t i) { return i / 1000; }));
  // One class after the other, each by time.
  EXPECT_FALSE(in_order([](int64_t i) { return i < 29'000 ? i : (i - 29'000) * 29; }));
}

TEST_F(HeldOut, ATimeThatWouldPartTheRowsUnfairlyIsNotUsed) {
  for (const int64_t late_rows : {0, 3, 700}) {
    Dataset data = open(write("log", table("label,day", 1000, [&](int64_t i) {
                                return fmt::format("{},2024-03-0{}", i % 2, i < late_rows ? 2 : 1);
                              })));
    const Schema schema = data.infer_schema();
    EXPECT_FALSE(data.hold_out_by(schema, *data.find_time(schema))) << late_rows;
    EXPECT_EQ(data.held_out_share(schema), 0.1);
  }
}

TEST_F(HeldOut, TheTimeColumnIsThatOfTheEvent) {
  const auto day = [](int year, int64_t i) { return fmt::format("{}-03-{:02}", year, 1 + i % 28); };
  const auto two_days = [&](int64_t i) { return day(2020, i) + "," + day(2024, i); };
  const auto epoch = [](int64_t i) { return std::to_string(1'700'000'000 + i); };
  EXPECT_EQ(time_column("first_seen,shown", two_days), "shown");
  EXPECT_EQ(time_column("shown,expires", two_days), "shown");
  EXPECT_EQ(
      time_column("shown,due", [&](int64_t i) { return day(2020, i / 10) + "," + day(2024, i); }),
      "shown");
  EXPECT_EQ(time_column("shown,campaign_end", two_days), "shown");
  EXPECT_EQ(time_column("event_date,check_in", two_days), "event_date");
  EXPECT_EQ(time_column("ts", epoch), "ts");
  EXPECT_EQ(time_column("account", epoch), "");
  EXPECT_EQ(time_column("a,b", two_days, {}, "a"), "a");
  EXPECT_EQ(time_column("a,b", two_days, {.time = "a"}), "a");
  EXPECT_EQ(time_column("a,b", two_days, {.time = "none"}), "");
}

TEST_F(HeldOut, ThePassOverThemAndTheOneWithoutHaveEachRowOnce) {
  const std::string text = timed_log(50'000);
  write("log/a", text.substr(0, text.find('\n', text.size() / 2) + 1));
  write("log/b",
        compressed("label,n,user,at" + text.substr(text.find('\n', text.size() / 2)), "gzip"));
  const auto read = [&](bool by_time, bool leased, Communicator& ranks) {
    TaskPool own(1);
    Dataset data({path_of("log")}, options, allocator, own, {}, {}, nullptr, ranks);
    const Schema schema = data.infer_schema();
    EXPECT_TRUE(!by_time || data.hold_out_by(schema, *data.find_time(schema)));
    Numbers all;
    for (const bool only_held_out : {false, true}) {
      const TrainingOrder pass{.batch_size = 200,
                               .hold_out = true,
                               .leased = leased,
                               .same_period = by_time,
                               .only_held_out = only_held_out};
      const auto reader = data.training_rows(schema, pass);
      for (int64_t window = leased ? data.windows(schema, pass) : 1; window-- > 0;)
        std::ranges::copy(numbers_of(*reader, {.window = window}), std::back_inserter(all));
      if (!only_held_out) {
        EXPECT_NEAR(static_cast<double>(ranks.sum(all.size())), by_time ? 40'500 : 45'000, 500);
      }
    }
    EXPECT_TRUE(ascending(gathered(all, ranks)) == counting(0, 50'000));
  };
  for (const bool by_time : {false, true}) {
    read(by_time, true, alone());
    test::on_threads(3, [&](Communicator& ranks) { read(by_time, false, ranks); });
  }
}

}  // namespace
}  // namespace spate
