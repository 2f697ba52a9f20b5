#include "spate/job/run/batch_size.h"

#include <algorithm>
#include <bit>
#include <cmath>

namespace spate {
namespace {

constexpr int64_t kSmallestBatch = 32;
constexpr int64_t kLargestBatch = 16 * kUsualBatch;
constexpr int64_t kRowsForAThread = 256;

}  // namespace

int64_t default_batch_size(std::optional<int64_t> rows, int64_t threads) {
  if (!rows) return kUsualBatch;
  const auto within = [](int64_t wanted, int64_t least, int64_t most) {
    return std::clamp<int64_t>(std::bit_floor<uint64_t>(wanted), least, most);
  };
  // A pass needs enough steps to learn from.
  constexpr int64_t kFewestSteps = 100;
  constexpr int64_t kFewestLargeSteps = 400;
  const int64_t largest = within(std::min(*rows / kFewestLargeSteps, threads * kRowsForAThread),
                                 kUsualBatch, kLargestBatch);
  return within(*rows / kFewestSteps, kSmallestBatch, largest);
}

// The noise of a mean gradient falls with the root of its rows, so a step may be that much longer.
float rate_factor(int64_t batch_size) {
  return std::sqrt(static_cast<float>(std::clamp(batch_size, kUsualBatch, kLargestBatch)) /
                   kUsualBatch);
}

// The frequent rows of every field all correct the error that a batch has in common. Summed over a
// large batch it makes them overshoot, and AdaGrad then slows them for good. This leaves as much of
// it as 512 rows have.
std::optional<float> default_damping(int64_t batch_size) {
  if (batch_size <= kUsualBatch) return std::nullopt;
  return 1 - 512 / static_cast<float>(batch_size);
}

}  // namespace spate
