// Finds the items whose vectors have the greatest dot products with a query, exactly.
//
// It multiplies a tile of queries by a tile of items at a time, on the host's cores, and keeps only
// each query's best. So beside the vectors it takes little memory, however many there are.

#pragma once

#include <cstdint>
#include <memory>
#include <span>
#include <stop_token>
#include <vector>

#include "spate/base/object_pool.h"
#include "spate/nn/compute.h"

namespace spate {

struct ScoredItem {
  int32_t item = 0;
  float score = 0;
};

// The best first. Of items with equal scores, that of the lower number is.
using ItemList = std::vector<ScoredItem>;

// Any number of threads may search it at once.
class ItemIndex {
 public:
  // The allocator and the pool must outlive it.
  ItemIndex(int64_t dim, Allocator& allocator, TaskPool& pool);

  // Appends items, which are numbered from 0.
  void add(std::span<const float> vectors);
  void clear();
  std::vector<float> vector_of(int32_t item) const;

  // A list for each query, without its `excluded` items, which ascend. Throws Interrupted if
  // stopped.
  std::vector<ItemList> search(std::span<const float> queries,
                               std::span<const std::vector<int32_t>> excluded, int64_t top,
                               const std::stop_token& stop = {}) const;

 private:
  void search_tile(Kernels& kernels, std::span<const float> queries,
                   std::span<const std::vector<int32_t>> excluded, size_t top,
                   std::span<ItemList> lists) const;

  int64_t dim_;
  int64_t items_ = 0;
  std::vector<std::vector<float>> tiles_;  // each is [dim, items]; the last is padded with zeros
  TaskPool& pool_;
  std::unique_ptr<Backend> cpu_;
  mutable ObjectPool<Kernels> kernels_;
};

}  // namespace spate
