// The CPU's own products, each on the calling thread. They do less arithmetic than a dense library,
// or are too thin to repay a call to it. The allocator is for scratch memory.

#pragma once

#include <cstdint>

#include "spate/kernels/kernels.h"
#include "spate/memory/allocator.h"

namespace spate {

struct SimdProducts {
  void (*pool)(const kernel::Pool& work);
  void (*pooled_matmul)(const kernel::PooledMatmul& work, Allocator& allocator);
  void (*pooled_matmul_gradient)(const kernel::PooledMatmulGradient& work, Allocator& allocator);

  // In these two, none of m, n and k may be 0.
  void (*thin_matmul)(const kernel::Matmul& work, Allocator& allocator);
  // Skips the zeros of `a`, in which count_nonzeros() has found that many other values.
  void (*sparse_matmul)(const kernel::Matmul& work, int64_t nonzeros, Allocator& allocator);
  // The same for `b`, in a product a' b with nothing added to it.
  void (*sparse_right_matmul)(const kernel::Matmul& work, int64_t nonzeros, Allocator& allocator);
  int64_t (*count_nonzeros)(kernel::Floats values);
  // The share of non-zeros at which those two are about as fast as a dense product in fp32.
  double break_even;
};

// For the best instruction set that this processor has.
SimdProducts simd_products();

}  // namespace spate
