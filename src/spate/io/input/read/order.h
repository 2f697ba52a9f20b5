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

// Each chunk once, those of a run in their own order. Any stretch of `window_rows` rows is drawn
// from all parts of the input, as far as the runs allow.
std::vector<int64_t> shuffled_chunks(std::span<const Entry> entries, int64_t window_rows,
                                     uint64_t seed);

// Cuts an order into windows of even size, none much over `window_rows`. Within each, chunks are in
// the input's order.
std::vector<Visit> plan_visits(std::span<const Entry> entries, std::span<const int64_t> chunks,
                               int64_t window_rows);

// The visits of a training pass, which is shuffled if it has a seed. Chunks without rows have none.
// Unless `trial_rows` is 0, it ends with the chunk that makes up that many.
std::vector<Visit> plan_pass(std::span<const Entry> entries, int64_t window_rows,
                             std::optional<uint64_t> seed, Part rank, int64_t trial_rows = 0);

// Gives each rank one stretch of each window, so that it has few runs to read.
void share_in_stretches(std::span<Visit> visits, std::span<const Entry> entries, Part rank);
// For batches that follow the input's order, which would leave all but one stretch idle.
void share_in_turn(std::span<Visit> visits, Part rank);

}  // namespace spate::input
