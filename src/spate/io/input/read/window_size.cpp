#include "spate/io/input/read/window_size.h"

#include <algorithm>

#include "spate/base/error.h"
#include "spate/io/input/limits.h"

namespace spate::input {
namespace {

struct WindowLimit {
  int64_t rows;
  int64_t bytes;

  // Room for a few batches, since the last of a window is short.
  int64_t rows_for(const Encoder& encoder, int64_t batch_size) const {
    if (batch_size < 1) throw InputError("--batch-size must be at least 1, not {}", batch_size);
    const int64_t batch = std::min<int64_t>(batch_size, INT32_MAX);
    return round_up(
        std::max({std::min(rows, bytes / encoder.row_bytes()), 4 * batch, 4 * kChunkRows}), batch);
  }
};

constexpr WindowLimit kShuffleWindow = {65'536, 18 * kMiB};
constexpr WindowLimit kWideWindow = {INT32_MAX, 256 * kMiB};
constexpr WindowLimit kOrderedWindow = {16'384, 8 * kMiB};
// Few enough that a pass does not wait long for a slow worker's last lease.
constexpr int64_t kLeasedBatches = 16;
// In each window of sorted input. With fewer, some would have none of that class.
constexpr double kRarestChunks = 4;

}  // namespace

int64_t ordered_window(const Encoder& encoder, int64_t batch_size) {
  return kOrderedWindow.rows_for(encoder, batch_size);
}

int64_t usual_window(const Encoder& encoder, int64_t batch_size, bool leased) {
  WindowLimit limit = kShuffleWindow;
  if (leased) limit.rows = std::min(limit.rows, kLeasedBatches * batch_size);
  return limit.rows_for(encoder, batch_size);
}

int64_t mixing_window(const Encoder& encoder, int64_t batch_size, int64_t usual, const Catalog& all,
                      double rarest_share, FunctionRef<std::string()> sorted_by,
                      const Notify& notify) {
  const bool shuffles_chunks = all.longest_run_rows() <= usual / kOpenRuns;
  const double enough = kRarestChunks * kChunkRows / std::max(rarest_share, 1e-6);
  if (all.rows() <= usual || (shuffles_chunks && enough <= static_cast<double>(usual)))
    return usual;
  const std::string target = sorted_by();
  if (target.empty()) return usual;
  const int64_t wide = kWideWindow.rows_for(encoder, batch_size);
  if (shuffles_chunks) return std::min(wide, round_up(static_cast<int64_t>(enough), batch_size));
  notify(fmt::format(
      "the input is sorted by {} and must be read in order, so {} rows at a time are held in "
      "memory to shuffle them.{}",
      target, format_count(std::min(wide, all.rows())),
      wide < all.rows() ? " That mixes it only in part: shuffle it, or save it as plain CSV" : ""));
  return wide;
}

}  // namespace spate::input
