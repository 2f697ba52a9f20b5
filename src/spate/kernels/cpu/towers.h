// The vectorised kernels that a recommender's towers spend their time in, each on the calling
// thread.

#pragma once

#include "spate/kernels/kernels.h"

namespace spate {

struct SimdTowers {
  void (*attention)(kernel::Attention work);
  void (*attention_query_gradient)(kernel::AttentionQueryGradient work);
  void (*attention_key_gradient)(kernel::AttentionKeyGradient work);
  void (*log_partition)(kernel::LogPartition work);
  void (*normalize)(kernel::Normalize work);
  void (*normalize_gradient)(kernel::NormalizeGradient work);
  void (*dropout)(kernel::Dropout work);
  void (*scale_rows)(kernel::ScaleRows work);
};

// For the best instruction set that this processor has.
SimdTowers simd_towers();

}  // namespace spate
