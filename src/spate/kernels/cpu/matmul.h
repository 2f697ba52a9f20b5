// A matrix product on the calling thread, in the form that suits it: without the zeros of a sparse
// operand, by Spate's own loops if it is thin, and otherwise through oneDNN.
//
// The choice goes by shapes and counts, never by timing, so that runs repeat.
// The thresholds for AVX-512 and bf16 are estimates: only AVX2 has been timed.

#pragma once

#include <memory>

#include "spate/kernels/portable/dense.h"
#include "spate/memory/allocator.h"

namespace spate {

class CpuMatmul {
 public:
  explicit CpuMatmul(Allocator& allocator);
  ~CpuMatmul();

  // None of m, n and k may be 0.
  void run(const kernel::Matmul& work);
  bool has_bf16() const;

 private:
  struct State;
  std::unique_ptr<State> state_;
};

}  // namespace spate
