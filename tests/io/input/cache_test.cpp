// Rows that are kept for later passes.

#include <fmt/ranges.h>

#include <atomic>
#include <filesystem>
#include <memory>
#include <ranges>

#include "spate/base/units.h"
#include "spate/io/input/read/input_cache.h"
#include "tests/io/input/binary_files.h"
#include "tests/io/input/files.h"

namespace spate {
namespace {

class Cached : public Files, public testing::WithParamInterface<std::string> {
 protected:
  static constexpr int64_t kRows = 9000;

  // A row's weight is its number. One is bad.
  static std::string log() {
    const auto label = [](int64_t i) { return i == 4321 ? 7 : i % 2; };
    if (GetParam() == "parquet") {
      const Numbers numbers = counting(0, kRows);
      return parquet_of(
          {{"label", arrow::int8(),
            fmt::format("[{}]", fmt::join(numbers | std::views::transform(label), ","))},
           {"n", arrow::int64(), fmt::format("{}", numbers)},
           {"id", arrow::int64(), fmt::format("{}", numbers)}},
          4000);
    }
    const std::string text = table(
        "label,n,id", kRows, [&](int64_t i) { return fmt::format("{},{},u{}", label(i), i, i); });
    return GetParam() == "gzip" ? compressed(text, "gzip") : text;
  }

  Dataset open_log() {
    return open(path, {.max_bad_rows = 1, .positive = {"1"}, .negative = {"0"}, .weight = "n"});
  }

  std::shared_ptr<InputCache> use_cache(size_t budget) {
    auto cache = std::make_shared<InputCache>(budget, [this] { return free_share.load(); });
    data.use_cache(cache);
    return cache;
  }

  // Nothing but the cache is left to read from.
  void remove_log() const { std::filesystem::remove(path); }

  // Windows of 4,096 rows, of which each start gives one.
  static constexpr TrainingOrder kLeased = {.batch_size = 100, .hold_out = true, .leased = true};

  Rows pass_of(Reader& reader, int64_t pass) {
    Rows rows;
    for (int64_t window = 0; window < plain.windows(schema, kLeased); ++window)
      std::ranges::move(rows_of(reader, {pass, window}), std::back_inserter(rows));
    return rows;
  }

  std::atomic<double> free_share = 1;
  const std::string path = write("log", log());
  Dataset plain = open_log();
  Dataset data = open_log();
  const Schema schema = plain.infer_schema();
};

TEST_P(Cached, LaterPassesNeedNoFileAndGiveTheSameRows) {
  use_cache(kGiB);
  const TrainingOrder order = {.hold_out = true};
  const Rows training = rows_of(*plain.training_rows(schema, order), {.pass = 1});
  const Rows held_out = rows_of(*plain.held_out_rows(schema, order));
  const Rows labelled = rows_of(*plain.labelled_rows(schema, 100));
  const auto trainer = data.training_rows(schema, order);
  const auto another = data.training_rows(schema, order);
  const auto validator = data.held_out_rows(schema, order);
  const auto scorer = data.labelled_rows(schema, 100);
  for (Reader* reader : {trainer.get(), validator.get(), scorer.get()}) batches_of(*reader);

  remove_log();
  EXPECT_TRUE(rows_of(*another, {.pass = 1}) == training);
  EXPECT_TRUE(rows_of(*validator) == held_out);
  EXPECT_TRUE(rows_of(*scorer) == labelled);
  EXPECT_EQ(data.bad_rows(), 1);
}

TEST_P(Cached, InputOverTheBudgetIsKeptInPart) {
  constexpr size_t kBudget = 80 * kKiB;
  const auto cache = use_cache(kBudget);
  const auto reader = data.training_rows(schema, kLeased);
  for (int64_t pass = 0; pass < 2; ++pass)
    EXPECT_TRUE(pass_of(*reader, pass) == pass_of(*plain.training_rows(schema, kLeased), pass));
  EXPECT_THAT(cache->bytes(), testing::AllOf(testing::Gt(kBudget / 2), testing::Le(kBudget)));
}

TEST_P(Cached, ItYieldsWhenMemoryRunsLow) {
  const auto cache = use_cache(kGiB);
  const TrainingOrder order = {.hold_out = true};
  const auto reader = data.training_rows(schema, order);
  free_share = 0.25;
  batches_of(*reader);
  EXPECT_EQ(cache->bytes(), 0);

  free_share = 0.9;
  batches_of(*reader);
  EXPECT_GT(cache->bytes(), 0);

  // In mid-pass, when the rest of it was to come from the cache.
  reader->start({.pass = 1});
  Rows rows = rows_of(*reader->next());
  free_share = 0.1;
  while (const std::optional<Batch> batch = reader->next())
    std::ranges::move(rows_of(*batch), std::back_inserter(rows));
  EXPECT_EQ(cache->bytes(), 0);
  EXPECT_TRUE(rows == rows_of(*plain.training_rows(schema, order), {.pass = 1}));
}

INSTANTIATE_TEST_SUITE_P(Formats, Cached, testing::Values("csv", "gzip", "parquet"));

}  // namespace
}  // namespace spate
