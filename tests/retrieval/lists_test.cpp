// Lists against a plain sort, and their figures against sums worked out by hand.

#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include <algorithm>
#include <numeric>
#include <ranges>

#include "spate/base/random.h"
#include "spate/base/task_pool.h"
#include "spate/objectives/ndcg.h"
#include "spate/retrieval/list_meter.h"
#include "spate/retrieval/popular_items.h"

namespace spate {
namespace {

using testing::ElementsAre;

std::vector<int32_t> items_in(const ItemList& list) {
  return list | std::views::transform(&ScoredItem::item) | std::ranges::to<std::vector>();
}

// Small integers make every product exact, and many scores equal.
TEST(ItemIndexTest, ItFindsWhatASortWould) {
  Allocator allocator;
  TaskPool pool(2);
  Random random(1);
  const auto integers = [&](int64_t count) {
    std::vector<float> values(count);
    for (float& value : values) value = static_cast<float>(random.below(7)) - 3;
    return values;
  };
  struct Size {
    int64_t items, queries, dim, top;
  };
  for (const auto [items, queries, dim, top] :
       {Size{1, 1, 4, 10}, {513, 131, 5, 10}, {1100, 3, 128, 700}, {40, 0, 4, 1}}) {
    const std::vector<float> vectors = integers(items * dim);
    const std::vector<float> asked = integers(queries * dim);
    std::vector<std::vector<int32_t>> excluded(queries);
    for (auto& own : excluded) {
      for (auto item = random.below(9); std::cmp_less(item, items); item += 1 + random.below(9))
        own.push_back(static_cast<int32_t>(item));
    }
    ItemIndex index(dim, allocator, pool);
    index.add(std::span(vectors).first(dim));
    index.add(std::span(vectors).subspan(dim));
    const std::vector<ItemList> found = index.search(asked, excluded, top);
    ASSERT_EQ(std::ssize(found), queries);
    for (int64_t query = 0; query < queries; ++query) {
      ItemList all;
      for (int32_t item = 0; item < items; ++item) {
        if (std::ranges::contains(excluded[query], item)) continue;
        all.push_back({item, kernel::dot(&asked[query * dim], &vectors[item * dim], dim)});
      }
      std::ranges::stable_sort(all, std::greater(), &ScoredItem::score);
      all.resize(std::min(top, std::ssize(all)));
      EXPECT_EQ(items_in(found[query]), items_in(all));
      EXPECT_TRUE(
          std::ranges::equal(found[query], all, {}, &ScoredItem::score, &ScoredItem::score));
    }
  }
}

TEST(PopularItemsTest, TheyComeByTheirTakersWithoutTheExcluded) {
  const PopularItems popular(std::vector<float>{1, 5, 0, 2, 2});
  EXPECT_THAT(items_in(popular.list({}, 9)), ElementsAre(1, 3, 4, 0, 2));
  EXPECT_THAT(items_in(popular.list(std::vector{0, 3}, 2)), ElementsAre(1, 4));
  EXPECT_FLOAT_EQ(popular.list({}, 1).front().score, 0.5F);
}

TEST(ListMeterTest, FiguresAreMeansOverTheUsers) {
  ListMeter meter(10, 2);
  meter.add({{4, 0}, {7, 0}}, std::vector{7, -1, 3});
  meter.add({{4, 0}, {2, 0}}, std::vector{4});
  const auto [recall, ndcg, coverage] = meter.finish();
  const double second = 1 / std::log2(3.0);
  EXPECT_DOUBLE_EQ(recall, (1.0 / 3 + 1) / 2);
  EXPECT_DOUBLE_EQ(ndcg, (second / (1 + second) + 1) / 2);
  EXPECT_DOUBLE_EQ(coverage, 0.3);
}

TEST(NdcgTest, GainsAreExponentialAndTiesShareThem) {
  const auto ndcg = [](std::vector<GradedRow> rows) { return ndcg_of(rows, 2); };
  const double second = 1 / std::log2(3.0);
  EXPECT_THAT(ndcg({{1, 2}, {3, 1}, {2, 0}}),
              testing::Optional(testing::DoubleEq(1 / (3 + second))));
  EXPECT_THAT(ndcg({{5, 1}, {5, 0}}), testing::Optional(testing::DoubleEq((1 + second) / 2)));
  EXPECT_THAT(ndcg({{2, 5000}, {1, 4000}}), testing::Optional(testing::DoubleEq(1)));
  EXPECT_EQ(ndcg({{1, 0}, {2, 0}}), std::nullopt);
}

}  // namespace
}  // namespace spate
