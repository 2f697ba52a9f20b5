// Deals the rows of a window into batches.
//
// Which batch a row goes to depends on the seed and the sizes of the window's chunks, and not on
// who reads them. So the ranks of a job together make the very batches that one process would.

#pragma once

#include <cstdint>
#include <optional>
#include <span>
#include <vector>

#include "spate/io/input/encode/collate.h"

namespace spate::input {

// A chunk's part in a window.
struct ChunkSlice {
  int64_t rows = 0;
  std::optional<int32_t> block;  // absent if another rank reads it
};

// This rank's rows, batch after batch.
struct BatchPlan {
  std::vector<RowPlace> rows;
  std::vector<int64_t> ends;  // of each batch in `rows`

  int64_t batches() const { return std::ssize(ends); }
  std::span<const RowPlace> batch(int64_t i) const {
    return std::span(rows).first(ends[i]).subspan(i == 0 ? 0 : ends[i - 1]);
  }
};

// With a seed, each slice is shuffled, and each batch takes from all in proportion to their sizes.
// That gives every rank a steady share. Without one, batches follow the slices' order.
BatchPlan plan_batches(std::span<const ChunkSlice> slices, int64_t batch_size,
                       std::optional<uint64_t> seed);

}  // namespace spate::input
