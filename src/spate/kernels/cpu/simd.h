// The vectorised kernels other than products, each on the calling thread.

#pragma once

#include <cstdint>
#include <span>
#include <vector>

#include "spate/kernels/kernels.h"

namespace spate {

struct SimdKernels {
  void (*pairs)(kernel::Pairs work);
  void (*pairs_gradient)(kernel::PairsGradient work);
  void (*pooled_pairs)(kernel::PooledPairs work);
  void (*pooled_pairs_gradient)(kernel::PooledPairsGradient work);
  void (*weighted_pairs)(kernel::WeightedPairs work);
  void (*weighted_pairs_gradient)(kernel::WeightedPairsGradient work);
  void (*pair_weights_gradient)(kernel::PairWeightsGradient work);
  void (*bias_gradient)(kernel::BiasGradient work);

  // Each over some of the weights.
  void (*adam)(kernel::Adam work, int64_t begin, int64_t end);
  void (*momentum)(kernel::Momentum work, int64_t begin, int64_t end);
  void (*accumulate)(kernel::Accumulate work, int64_t begin, int64_t end);

  // Appends the priority of each value that has at least this magnitude.
  void (*find_large)(std::span<const float> values, uint32_t least, std::vector<uint64_t>& found);
  void (*to_bf16)(std::span<const float> in, uint16_t* out);
};

// For the best instruction set that this processor has.
SimdKernels simd_kernels();

}  // namespace spate
