// Runs the work items of a kernel on a grid of threads. This is all that nvcc has to compile.

#pragma once

#include <cuda_runtime_api.h>

#include <cstddef>
#include <span>

#include "spate/kernels/cuda/stages.h"
#include "spate/kernels/kernels.h"
#include "spate/kernels/portable/compression.h"

namespace spate::cuda {

// The work has at least one item, and the stream's GPU is selected.
cudaError_t launch_on_grid(const Kernel& kernel, cudaStream_t stream);
cudaError_t launch_on_grid(const Stage& stage, cudaStream_t stream);

// TakeLargest on a GPU, by CUB's radix sort: O(n), and the same result as the portable form.
//
// The stream's GPU is selected for both. The scratch memory is aligned to 256 bytes.
cudaError_t selection_scratch(const kernel::TakeLargest& work, size_t& bytes);
cudaError_t launch_selection(const kernel::TakeLargest& work, std::span<std::byte> scratch,
                             cudaStream_t stream);

}  // namespace spate::cuda
