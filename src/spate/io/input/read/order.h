// The order in which a pass visits chunks: a pure function of the survey and a seed.

#pragma once

#include <cstdint>
#include <optional>
#include <span>
#include <vector>

#include "spate/base/part.h"
#include "spate/io/input/source.h"

namespace spate::input {

// A chunk's place in the whole input.
struct Entry {
  Extent extent;
  int64_t file = 0;
  int64_t first_row = 0;
  int64_t run_start = 0;  // the index of the first chunk of its run
};

// One step of a pass.
struct Visit {
  int64_t chunk = 0;
  int64_t window = 0;
  double progress = 0;
  bool mine = true;  // or another rank reads it
};

// How many runs of several chunks, such as row groups or compressed files, are read side by side.
inline constexpr int64_t kOpenRuns = 4;

// Cuts an order into windows of even size, none much over `window_rows`. Within each, chunks are in
// the input's order.
std::vector<Visit> plan_visits(std::span<const Entry> entries, std::span<const int64_t> chunks,
                               int64_t window_rows);

// The visits of a training pass, which is shuffled if it has a seed. Chunks without rows have none.
// Unless `trial_rows` is 0, it ends with the chunk that makes up that many.
std::vector<Visit> plan_pass(std::span<const Entry> entries, int64_t window_rows,
                             std::optional<uint64_t> seed, Part rank, int64_t trial_rows = 0);

}  // namespace spate::input
