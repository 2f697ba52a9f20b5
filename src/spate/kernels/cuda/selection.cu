#include <cub/device/device_radix_sort.cuh>

#include "spate/kernels/cuda/grid.h"

namespace spate::cuda {
namespace {

using Keys = cub::DoubleBuffer<uint64_t>;

// Without memory it only sets `bytes` to what it needs. It sorts by the lowest `bits` bits.
cudaError_t sort_falling(void* memory, size_t& bytes, Keys& keys, size_t count, int bits,
                         cudaStream_t stream) {
  return cub::DeviceRadixSort::SortKeysDescending(memory, bytes, keys, static_cast<int>(count), 0,
                                                  bits, stream);
}

size_t bytes_of_keys(const kernel::TakeLargest& work) {
  return round_up(work.values.size() * sizeof(uint64_t), 256);
}

}  // namespace

cudaError_t selection_scratch(const kernel::TakeLargest& work, size_t& bytes) {
  Keys none;
  size_t first = 0;
  size_t second = 0;
  cudaError_t status = sort_falling(nullptr, first, none, work.values.size(), 64, nullptr);
  if (status == cudaSuccess) {
    status = sort_falling(nullptr, second, none, work.entries.size(), 32, nullptr);
  }
  bytes = 2 * bytes_of_keys(work) + std::max(first, second);
  return status;
}

// All by priority; then the first k by their low halves, which puts them in order of index.
cudaError_t launch_selection(const kernel::TakeLargest& work, std::span<std::byte> scratch,
                             cudaStream_t stream) {
  const size_t half = bytes_of_keys(work);
  Keys keys(reinterpret_cast<uint64_t*>(scratch.data()),
            reinterpret_cast<uint64_t*>(scratch.data() + half));
  const auto sort = [&](size_t count, int bits) {
    size_t bytes = scratch.size() - 2 * half;
    return sort_falling(scratch.data() + 2 * half, bytes, keys, count, bits, stream);
  };

  cudaError_t status =
      launch_on_grid(Stage(Priorities{work.values, {keys.Current(), work.values.size()}}), stream);
  if (status == cudaSuccess) status = sort(work.values.size(), 64);
  if (status == cudaSuccess) status = sort(work.entries.size(), 32);
  if (status != cudaSuccess) return status;
  return launch_on_grid(Stage(TakeChosen{work, {keys.Current(), work.entries.size()}}), stream);
}

}  // namespace spate::cuda
