#include "spate/allreduce/sharded_embeddings.h"
#include "tests/comm/ranks.h"
#include "tests/embedding/embeddings_contract.h"

namespace spate::test {
namespace {

struct OwnShard {
  Table table;
};

struct ShardedAlone final : OwnShard, ShardedEmbeddings {
  ShardedAlone(const TableOptions& options, Allocator& allocator, TaskPool& pool)
      : OwnShard{Table(options, allocator, pool)}, ShardedEmbeddings(table, alone()) {}
};

std::unique_ptr<Embeddings> make_sharded(const TableOptions& options, Allocator& allocator,
                                         TaskPool& pool) {
  return std::make_unique<ShardedAlone>(options, allocator, pool);
}

INSTANTIATE_TEST_SUITE_P(Sharded, EmbeddingsContract, testing::Values(&make_sharded));

struct RankTable {
  RankTable(Communicator& ranks, const TableOptions& options, Wire wire = Wire::kFp32)
      : table(options, allocator, pool), sharded(table, ranks, wire) {}

  Allocator allocator;
  TaskPool pool{1};
  Table table;
  ShardedEmbeddings sharded;
};

TEST(ShardedTest, EachKeyHasOneRowAndItsSightingsAddUpOverTheRanks) {
  on_ranks([](Communicator& ranks) {
    RankTable mine(ranks, {.min_count = {ranks.rank().count}});
    Sightings seen{key_range(0, 1000)};
    seen.keys.push_back(5000 + ranks.rank().index);  // which no other rank sees
    seen = {seen.keys};
    push(mine.sharded, seen, 0);
    EXPECT_EQ(ranks.sum(mine.table.rows()), 1000);
    EXPECT_GT(mine.table.rows(), 800 / ranks.rank().count);
    EXPECT_EQ(count_with_rows(mine.sharded, seen.keys), 1000);
  });
}

TEST(ShardedTest, Bf16HalvesTheRowsOnTheWireAndLeavesScoringExact) {
  on_ranks([](Communicator& ranks) {
    const Sightings seen{key_range(0, 1000)};
    RankTable exact(ranks, {});
    RankTable rounded(ranks, {}, Wire::kBf16);
    const std::vector<float> rows = pull(exact.sharded, seen);
    const std::vector<float> near = pull(rounded.sharded, seen);
    for (size_t i = 0; i < rows.size(); ++i) ASSERT_NEAR(near[i], rows[i], std::abs(rows[i]) / 256);

    const int64_t travelled = 1000 * (ranks.rank().count - 1);
    EXPECT_EQ(ranks.sum(exact.sharded.bytes_sent()), travelled * (10 + 17 * 4));
    EXPECT_EQ(ranks.sum(rounded.sharded.bytes_sent()), travelled * (10 + 17 * 2));
    push(exact.sharded, seen, 0, 0.5F);
    push(rounded.sharded, seen, 0, 0.5F);
    EXPECT_EQ(look_up(rounded.sharded, seen.keys), look_up(exact.sharded, seen.keys));
  });
}

}  // namespace
}  // namespace spate::test
