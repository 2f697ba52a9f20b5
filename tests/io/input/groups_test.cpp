// Rows that are gathered into groups: a ranker's requests, and a recommender's users.

#include <map>
#include <set>

#include "spate/base/random.h"
#include "spate/io/input/events/event_batcher.h"
#include "spate/io/input/events/negative_sampler.h"
#include "spate/io/input/groups/external_sort.h"
#include "tests/io/input/files.h"

namespace spate {
namespace {

TEST(ExternalSortTest, RunsOnDiskGiveWhatAStableSortDoes) {
  using Record = std::pair<input::SortKey, std::string>;
  for (const size_t run_bytes : {size_t{1}, size_t{100'000}, size_t{10'000'000}}) {
    Random random(run_bytes);
    input::ExternalSort sort({}, run_bytes);
    std::vector<Record> expected, found;
    for (int i = 0; i < 1500; ++i) {
      const auto& [key, text] = expected.emplace_back(
          input::SortKey{random.below(9), static_cast<double>(random.below(3)) - 1,
                         random.below(2)},
          std::string(i == 700 ? 200'000 : random.below(300), static_cast<char>(i)));
      sort.add(key, std::as_bytes(std::span(text)));
    }
    sort.drain([&](const input::SortKey& key, input::Packed record) {
      found.emplace_back(key, input::text_in(record));
    });
    std::ranges::stable_sort(expected, {}, &Record::first);
    EXPECT_TRUE(found == expected);
  }
}

// The sum of exp(correction) over any set of items estimates how many it has.
TEST(NegativeSamplerTest, CorrectionsMakeUpForTheChanceOfBeingDrawn) {
  std::vector<float> takers(300, 1);
  std::fill_n(takers.begin(), 10, 2000.0F);
  std::fill_n(takers.begin() + 200, 100, 0.0F);
  input::NegativeSampler sampler(takers, 40);
  constexpr int kDraws = 500;
  double popular = 0;
  double rare = 0;
  for (int seed = 0; seed < kDraws; ++seed) {
    const auto drawn = sampler.draw(seed);
    ASSERT_EQ(drawn.size(), 40);
    for (int32_t place = 0; const auto& [item, correction] : drawn) {
      ASSERT_LT(item, 200);
      ASSERT_EQ(sampler.place_of(item), place++);
      (item < 10 ? popular : rare) += std::exp(correction) / kDraws;
    }
  }
  EXPECT_NEAR(popular, 10, 0.3);
  EXPECT_NEAR(rare, 190, 6);
}

class Grouping : public Files {};

// A row's weight is its number, and its group that number's remainder.
TEST_F(Grouping, ARequestStaysInOneBatchAndOnOneSideOfTheHoldOut) {
  constexpr int64_t kRequests = 211;
  const std::string path = write("rows.csv", table("grade,request,x,n", 3000, [](int64_t i) {
                                   return fmt::format("{},r{},x{},{}", i % 3, i % kRequests, i, i);
                                 }));
  Dataset data = open(path, {.weight = "n", .rank = "grade", .group = "request"});
  const Schema schema = data.infer_schema();
  const TrainingOrder order = {.batch_size = 64, .seed = 1, .hold_out = true};
  std::set<int64_t> requests;
  Numbers all;
  const auto check = [&](Reader& reader) {
    const std::vector<Batch> batches = batches_of(reader);
    EXPECT_GT(batches.size(), 1);
    for (const Batch& batch : batches) {
      const Numbers numbers = numbers_of({&batch, 1});
      for (auto first = numbers.begin(); const int32_t rows : batch.groups) {
        const int64_t request = *first % kRequests;
        EXPECT_TRUE(requests.insert(request).second);
        for (int32_t i = 0; i < rows; ++i) EXPECT_EQ(*first++ % kRequests, request);
      }
      all.insert(all.end(), numbers.begin(), numbers.end());
    }
  };
  const auto training = data.training_rows(schema, order);
  check(*training);
  check(*data.held_out_rows(schema, order));
  EXPECT_EQ(ascending(all), counting(0, 3000));

  const std::vector<Batch> batches = batches_of(*training);
  EXPECT_EQ(numbers_of(*training, batches[4].next), numbers_of(std::span(batches).subspan(5)));
}

// Each event's weight is its own, so the weights of the predictions say which were predicted.
TEST_F(Grouping, EveryEventButAUsersFirstIsPredictedOnceFromTheOneBefore) {
  constexpr int64_t kEvents = 900;
  const auto user_of = [](int64_t event) { return event < 200 ? 0 : event / 7; };
  const std::string path = write("events.csv", table("user,item,time,n", kEvents, [&](int64_t row) {
                                   const int64_t i = row * 7 % kEvents;
                                   return fmt::format("u{},i{},{},{}", user_of(i), i, i, i + 1);
                                 }));
  Dataset data = open(path, {.weight = "n", .time = "time", .user = "user", .item = "item"});
  Schema schema = data.infer_schema();
  schema.mean_weight = 16;
  const input::EventLog log(schema, data, nullptr, nullptr, 0);
  schema.events->catalogue = log.catalogue;
  const auto items = std::make_shared<input::ItemFeatures>(schema, allocator);

  Numbers predicted;
  for (const int rank : {0, 1}) {
    const auto reader =
        input::event_reader(log, items, {.max_history = 20, .negatives = 8, .block_size = 32},
                            {.batch_size = 96}, {rank, 2}, allocator, {});
    for (const Batch& batch : batches_of(*reader)) {
      const Rows rows = rows_of(batch);
      for (size_t row = 0; row < rows.size(); ++row) {
        if (rows[row].weight == 0) continue;
        const int64_t event = predicted.emplace_back(std::lround(16 * rows[row].weight) - 1);
        EXPECT_EQ(rows[row].cells[0][0].key, expected_key("item", fmt::format("i{}", event - 1)));
        EXPECT_EQ(rows[row + 1].cells[0][0].key, expected_key("item", fmt::format("i{}", event)));
      }
      EXPECT_THAT(batch.groups, testing::Each(testing::Le(21)));
    }
  }
  Numbers expected = counting(1, kEvents);
  std::erase_if(expected, [&](int64_t event) { return user_of(event) != user_of(event - 1); });
  EXPECT_EQ(ascending(predicted), expected);
}

}  // namespace
}  // namespace spate
