// The contract of a training reader, for every way in which input can be laid out.

#include <fmt/ranges.h>

#include <cmath>
#include <map>
#include <ranges>

#include "spate/io/input/files/listing.h"
#include "spate/io/input/read/splits.h"
#include "tests/io/input/binary_files.h"
#include "tests/io/input/files.h"

namespace spate {
namespace {

// More than one window, and sorted by label. A row's weight is its number, which names it.
constexpr int64_t kRows = 70'000;
constexpr int64_t kPositives = 21'000;

std::string numbered_rows(int64_t first, int64_t end) {
  return table("label,n,user", end - first, [&](int64_t i) {
    return fmt::format("{:d},{},u{}", first + i < kPositives, first + i, (first + i) % 9);
  });
}

class Layouts : public Files, public testing::WithParamInterface<std::string> {
 protected:
  std::string write_layout() {
    if (GetParam() == "plain") return write("log", numbered_rows(0, kRows));
    if (GetParam() == "gzip") return write("log", compressed(numbered_rows(0, kRows), "gzip"));
    if (GetParam() == "folder") {
      for (int64_t i = 0; i < 10; ++i) {
        const std::string text = numbered_rows(i * kRows / 10, (i + 1) * kRows / 10);
        write(fmt::format("log/{}", i), i % 2 == 0 ? text : compressed(text, "zstd"));
      }
      return path_of("log");
    }
    const auto column = [](auto value) {
      return fmt::format("[{}]", fmt::join(counting(0, kRows) | std::views::transform(value), ","));
    };
    return write(
        "log",
        parquet_of({{"label", arrow::boolean(), column([](int64_t i) { return i < kPositives; })},
                    {"n", arrow::int64(), column(std::identity())},
                    {"user", arrow::int64(), column([](int64_t i) { return i % 9; })}},
                   5000));
  }

  const std::string path = write_layout();
  const InputOptions options{.weight = "n"};
  Dataset data = open(path, options);
  const Schema schema = data.infer_schema();
};

TEST_P(Layouts, APassHasEachRowOnceInAnOrderOfItsOwn) {
  const auto reader = data.training_rows(schema, {.seed = 1});
  const std::vector<Batch> batches = batches_of(*reader);
  const Numbers first = numbers_of(batches);
  const Numbers second = numbers_of(batches_of(*reader, {.pass = 1}));
  EXPECT_EQ(ascending(first), counting(0, kRows));
  EXPECT_EQ(ascending(second), counting(0, kRows));
  EXPECT_NE(first, second);
  EXPECT_NE(first, numbers_of(batches_of(*data.training_rows(schema, {.seed = 2}))));
  EXPECT_TRUE(std::ranges::is_sorted(batches, {}, &Batch::progress));
  EXPECT_EQ(batches.back().progress, 1);
  EXPECT_EQ(numbers_of(batches_of(*data.training_rows(schema, {.shuffle = false}))),
            counting(0, kRows));
}

TEST_P(Layouts, InputSortedByLabelComesOutMixed) {
  for (const Batch& batch : batches_of(*data.training_rows(schema, {}))) {
    if (batch.rows < 1024) continue;
    const auto labels = batch.inputs.labels.host<const float>();
    EXPECT_NEAR(static_cast<double>(std::ranges::count(labels, 1)) / 1024, 0.3, 0.18);
  }
}

TEST_P(Layouts, InputSortedByAnAmountComesOutMixed) {
  Dataset amounts = open(path, {.regress = {"n"}});
  const Schema by_amount = amounts.infer_schema();
  const auto worst_mean = [&](int format) {
    double worst = 0;  // in deviations
    for (const Batch& batch :
         batches_of(*amounts.training_rows(by_amount, {.batch_size = 256, .format = format}))) {
      if (batch.rows < 256) continue;
      const auto labels = batch.inputs.labels.host<const float>();
      worst = std::max(worst, std::abs(std::ranges::fold_left(labels, 0.0, std::plus())) / 256);
    }
    return worst;
  };
  EXPECT_LT(worst_mean(2), 0.5);
  if (GetParam() != "gzip") return;
  EXPECT_THAT(notices, testing::Contains(says("sorted by the target \"n\"")));
  EXPECT_GT(worst_mean(1), 0.8);  // an old checkpoint's position is in windows of the old size
}

TEST_P(Layouts, AnyThreadsAndAnyRestartGiveTheSameBatches) {
  const TrainingOrder order{.batch_size = 5000, .seed = 3, .hold_out = true};
  const std::vector<Batch> batches = batches_of(*data.training_rows(schema, order), {.pass = 2});
  for (const int threads : {1, 9}) {
    TaskPool other_pool(threads);
    Dataset other({path}, options, allocator, other_pool);
    const auto reader = other.training_rows(schema, order);
    EXPECT_EQ(numbers_of(batches_of(*reader, {.pass = 2})), numbers_of(batches));
    for (size_t used = threads; used <= batches.size(); used += 3) {
      reader->start({});
      reader->next();  // leaves tasks in flight
      EXPECT_EQ(numbers_of(batches_of(*reader, batches[used - 1].next)),
                numbers_of(std::span(batches).subspan(used)));
    }
    EXPECT_TRUE(batches_of(*reader, batches.back().next).empty());
  }
}

TEST_P(Layouts, LeasedWindowsHaveEachRowOnceInWhateverOrderTheyAreRead) {
  const TrainingOrder order{.batch_size = 500, .leased = true};
  const auto reader = data.training_rows(schema, order);
  const auto read = [&](int64_t window) {
    return numbers_of(batches_of(*reader, {.pass = 1, .window = window}));
  };
  std::vector<Numbers> windows(data.windows(schema, order));
  for (int64_t window = 0; window < std::ssize(windows); ++window) windows[window] = read(window);
  auto all = windows | std::views::join;
  EXPECT_EQ(ascending({all.begin(), all.end()}), counting(0, kRows));
  for (const size_t window : {4, 1, 1, 3, 0}) {
    EXPECT_EQ(read(static_cast<int64_t>(window % windows.size())),
              windows[window % windows.size()]);
  }
}

TEST_P(Layouts, HeldOutRowsAreNeverTrainedOn) {
  const TrainingOrder order{.hold_out = true};
  const Numbers held = numbers_of(batches_of(*data.held_out_rows(schema, order)));
  EXPECT_EQ(data.held_out_share(schema), 0.1);
  EXPECT_NEAR(static_cast<double>(held.size()), 7000, 300);
  for (const int64_t pass : {0, 1}) {
    Numbers all = numbers_of(batches_of(*data.training_rows(schema, order), {.pass = pass}));
    all.insert(all.end(), held.begin(), held.end());
    EXPECT_EQ(ascending(all), counting(0, kRows));
  }
}

TEST_P(Layouts, ByTimeTheLatestRowsAreHeldOut) {
  Dataset timed = open(path, {.weight = "n", .time = "n"});
  const TrainingOrder order{.hold_out = true};
  EXPECT_EQ(numbers_of(batches_of(*timed.held_out_rows(schema, order))), counting(63'000, kRows));
  EXPECT_EQ(ascending(numbers_of(batches_of(*timed.training_rows(schema, order)))),
            counting(0, 63'000));
}

INSTANTIATE_TEST_SUITE_P(Input, Layouts, testing::Values("plain", "gzip", "folder", "parquet"),
                         [](const auto& layout) { return layout.param; });

using Batches = Files;

TEST_F(Batches, RowsOfOneTimeAreHeldOutTogether) {
  const auto days = [](int64_t count) {
    return table("label,day", 400,
                 [=](int64_t i) { return fmt::format("{},2024-03-1{}", i % 2, i % count); });
  };
  Dataset data = open(write("days", days(4)), {.time = "day"});
  const Schema schema = data.infer_schema();
  EXPECT_EQ(data.held_out_share(schema), 0.25);
  EXPECT_THAT(
      refusal_of([&] { open(write("day", days(1)), {.time = "day"}).held_out_share(schema); }),
      says("\"day\"", "--time"));
}

TEST_F(Batches, ALargeInputHoldsOutABoundedShareFromSomeOfItsChunks) {
  std::string text = "label,a\n";
  for (int i = 0; i < 1'200'000; ++i) text += "0,\n";
  const input::InputSurvey survey(input::list_files({write("long", text)}), {}, pool, alone());
  const input::Catalog catalog(survey.files());
  const input::RowSet held = input::draw_by_number(catalog, 1);
  int64_t chunks = 0;
  for (int64_t i = 0; i < std::ssize(catalog.entries()); ++i) chunks += held.count(i) > 0 ? 1 : 0;
  EXPECT_NEAR(static_cast<double>(held.size()), 100'000, 1500);
  EXPECT_LT(chunks, 300);
}

TEST_F(Batches, MoreRowsNeedNoMoreMemory) {
  const auto peak_for = [&](int64_t rows) {
    Allocator fresh;
    TaskPool alone(1);
    Dataset data({write("log", numbered_rows(0, rows))}, {}, fresh, alone);
    const auto reader = data.training_rows(data.infer_schema(), {});
    for (reader->start({}); reader->next();) {
    }
    return static_cast<double>(fresh.peak(Place::host()));
  };
  EXPECT_LT(peak_for(390'000), 1.1 * peak_for(130'000));
}

TEST_F(Batches, KeysAreDistinctAndUsesAreTheTransposeOfIds) {
  const std::string text = table("label,a,b", 700, [](int64_t i) {
    return fmt::format("{},x{},x{}|x{}|x{}", i % 3 / 2, i % 40, i % 7, i % 11, i);
  });
  for (const InputOptions& options : {InputOptions(), InputOptions{.list = {"b:|"}}}) {
    Dataset data = open(write("data", text), options);
    for (const Batch& batch :
         batches_of(*data.training_rows(data.infer_schema(), {.batch_size = 256}))) {
      using Uses = std::vector<std::pair<int32_t, float>>;
      std::map<uint64_t, Uses> expected;
      const Rows rows = rows_of(batch);
      for (int32_t cell = 0; cell < 2 * batch.rows; ++cell) {
        for (const auto [key, weight] : rows[cell / 2].cells[cell % 2])
          expected[key].emplace_back(cell, weight);
      }
      ASSERT_EQ(batch.keys.keys.size(), expected.size());

      const Links& uses = batch.inputs.uses;
      const auto offsets = uses.index.offsets.host<const int32_t>();
      for (int64_t key = 0; key < batch.keys.keys.size(); ++key) {
        Uses found;
        float clicks = 0;
        for (int32_t i = offsets[key]; i < offsets[key + 1]; ++i) {
          found.emplace_back(uses.index.values.host<int32_t>()[i],
                             uses.weights ? uses.weights.host<float>()[i] : 1);
          clicks += rows[found.back().first / 2].label;
        }
        ASSERT_EQ(found, expected[batch.keys.keys.host<uint64_t>()[key]]);
        EXPECT_EQ(batch.keys.spaces.host<uint16_t>()[key], found[0].first % 2);
        EXPECT_EQ(batch.keys.shows.host<float>()[key], found.size());
        EXPECT_EQ(batch.keys.clicks.host<float>()[key], clicks);
      }
    }
  }
}

}  // namespace
}  // namespace spate
