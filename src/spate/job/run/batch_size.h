// The default size of a batch, and what keeps a large one from learning less.
//
// The common error is taken in each slice of a step. So a damped run on other threads or ranks
// learns as well, but does not reach the same weights to rounding.

#pragma once

#include <cstdint>
#include <optional>

namespace spate {

// The default rates suit batches up to this size.
inline constexpr int64_t kUsualBatch = 1024;
// More than any batch grows for. A GPU counts as this many.
inline constexpr int64_t kAnyThreads = INT32_MAX;

// Smaller than usual for a small input, and larger if there are the threads to want it and the rows
// to allow it. A pipe's rows are not known.
int64_t default_batch_size(std::optional<int64_t> rows, int64_t threads);

// What Adam's rate is multiplied by.
float rate_factor(int64_t batch_size);
// The share of the common error to leave out of the gradient. See pointwise_loss().
std::optional<float> default_damping(int64_t batch_size);

}  // namespace spate
