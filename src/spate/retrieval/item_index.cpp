#include "spate/retrieval/item_index.h"

#include <algorithm>
#include <cmath>

#include "spate/base/error.h"
#include "spate/base/task_pool.h"
#include "spate/base/units.h"
#include "spate/kernels/cpu/cpu_backend.h"

namespace spate {
namespace {

// Their scores stay in a core's own cache.
constexpr int64_t kTileQueries = 128;
constexpr int64_t kTileItems = 512;

bool is_better(const ScoredItem& a, const ScoredItem& b) {
  return a.score != b.score ? a.score > b.score : a.item < b.item;
}

// `best` is a heap with the worst on top. Once it is full hardly any score beats that, so runs of
// them are passed over at once.
void keep_best(std::span<const float> scores, int64_t first_item, std::span<const int32_t> excluded,
               size_t top, ItemList& best) {
  constexpr size_t kRun = 64;
  const auto bar = [&] { return best.size() < top ? -INFINITY : best.front().score; };
  for (size_t start = 0; start < scores.size(); start += kRun) {
    const std::span run = scores.subspan(start, std::min(kRun, scores.size() - start));
    int32_t above = 0;
    for (const float least = bar(); const float score : run) above += score > least ? 1 : 0;
    for (size_t i = 0; above > 0 && i < run.size(); ++i) {
      const auto item = static_cast<int32_t>(first_item + start + i);
      if (!(run[i] > bar()) || std::ranges::binary_search(excluded, item)) continue;
      if (best.size() == top) {
        std::ranges::pop_heap(best, is_better);
        best.pop_back();
      }
      best.push_back({item, run[i]});
      std::ranges::push_heap(best, is_better);
    }
  }
}

}  // namespace

ItemIndex::ItemIndex(int64_t dim, Allocator& allocator, TaskPool& pool)
    : dim_(dim), pool_(pool), cpu_(open_cpu()), kernels_([this, &allocator] {
        return DeviceContext(*cpu_, "search", allocator, pool_)
            .compute()
            .kernels.cores()
            ->one_core(allocator);
      }) {}

void ItemIndex::add(std::span<const float> vectors) {
  for (; !vectors.empty(); vectors = vectors.subspan(dim_), ++items_) {
    if (items_ % kTileItems == 0) tiles_.emplace_back(dim_ * kTileItems);
    for (int64_t d = 0; d < dim_; ++d)
      tiles_.back()[d * kTileItems + items_ % kTileItems] = vectors[d];
  }
}

void ItemIndex::clear() {
  tiles_.clear();
  items_ = 0;
}

std::vector<float> ItemIndex::vector_of(int32_t item) const {
  std::vector<float> vector(dim_);
  for (int64_t d = 0; d < dim_; ++d)
    vector[d] = tiles_[item / kTileItems][d * kTileItems + item % kTileItems];
  return vector;
}

std::vector<ItemList> ItemIndex::search(std::span<const float> queries,
                                        std::span<const std::vector<int32_t>> excluded, int64_t top,
                                        const std::stop_token& stop) const {
  const int64_t count = std::ssize(excluded);
  ensure(std::ssize(queries) == count * dim_ && top > 0,
         "{} values cannot be {} queries for {} items", queries.size(), count, top);
  std::vector<ItemList> lists(count);
  pool_.parallel_slices(count, kTileQueries, [&](int64_t first, int64_t end) {
    if (stop.stop_requested()) return;
    kernels_.use([&](Kernels& kernels) {
      const int64_t size = end - first;
      search_tile(kernels, queries.subspan(first * dim_, size * dim_),
                  excluded.subspan(first, size), top, std::span(lists).subspan(first, size));
    });
  });
  throw_if_stopped(stop);
  return lists;
}

void ItemIndex::search_tile(Kernels& kernels, std::span<const float> queries,
                            std::span<const std::vector<int32_t>> excluded, size_t top,
                            std::span<ItemList> lists) const {
  std::vector<float> scores(lists.size() * kTileItems);
  for (int64_t first = 0; first < items_; first += kTileItems) {
    kernels.launch(kernel::Matmul{.a = queries,
                                  .b = tiles_[first / kTileItems],
                                  .out = scores,
                                  .m = std::ssize(lists),
                                  .n = kTileItems,
                                  .k = dim_});
    for (size_t query = 0; query < lists.size(); ++query) {
      keep_best(std::span(scores).subspan(query * kTileItems, std::min(kTileItems, items_ - first)),
                first, excluded[query], top, lists[query]);
    }
  }
  for (ItemList& list : lists) std::ranges::sort_heap(list, is_better);
}

}  // namespace spate
