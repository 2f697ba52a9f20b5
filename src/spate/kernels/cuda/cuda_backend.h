// The back end for NVIDIA GPUs, from Turing on.
//
// Products run in cuBLASLt (gemm_runner.h), long sums in two stages (stages.h), and TakeLargest by
// CUB's sorts (grid.h). Every other kernel, and a product that cuBLASLt has no algorithm for, runs
// in its portable form: with a warp to each row if it loops along one (warp.h), and otherwise with
// a thread to each item. So a new portable kernel needs no CUDA code.
//
// Products and staged sums share 32 MiB of the device's pool. TakeLargest keeps 16 bytes there for
// each value of the largest tensor, and what CUB asks for. CUBLASLT_LOG_LEVEL=2 shows the
// algorithms that run.

#pragma once

#include <memory>

#include "spate/kernels/backend.h"

namespace spate {

// Nothing of CUDA is loaded before this call. Throws an InputError that says what is missing: CUDA
// in this build, a driver, a recent enough driver or GPU, the GPU asked for, or cuBLASLt.
std::unique_ptr<Backend> open_cuda(const BackendOptions& options);

}  // namespace spate
