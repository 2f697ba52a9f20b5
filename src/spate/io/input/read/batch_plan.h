// Deals the rows of a window into batches.
//
// Which batch a row goes to depends on the seed and the sizes of the window's chunks, and not on
// who reads them. So the ranks of a job together make the very batches that one process would.
//
// A plan only counts rows. The work on each row is left to the tasks that shuffle a chunk and that
// collate a batch.

#pragma once

#include <cstddef>
#include <cstdint>
#include <optional>
#include <span>
#include <vector>

namespace spate::input {

// A chunk's part in a window.
struct ChunkSlice {
  int64_t rows = 0;
  std::optional<int32_t> block;  // absent if another rank reads it
};

// The order in which the rows of a window's slice are dealt.
std::vector<int32_t> dealing_order(int64_t rows, size_t slice, std::optional<uint64_t> seed);

// The places from `first` to `end` in a block's dealing order.
struct Hand {
  int32_t block;
  int32_t first;
  int32_t end;
};

// This rank's rows, batch after batch.
struct BatchPlan {
  std::vector<Hand> hands;
  std::vector<int64_t> ends;  // of each batch in `hands`

  int64_t batches() const { return std::ssize(ends); }
  std::span<const Hand> batch(int64_t i) const {
    return std::span(hands).first(ends[i]).subspan(i == 0 ? 0 : ends[i - 1]);
  }
};

// With a seed, each batch takes from all slices in proportion to their sizes. That gives every rank
// a steady share. Without one, batches follow the slices' order.
BatchPlan plan_batches(std::span<const ChunkSlice> slices, int64_t batch_size,
                       std::optional<uint64_t> seed);

}  // namespace spate::input
