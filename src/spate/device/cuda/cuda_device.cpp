#include "spate/device/cuda/cuda_device.h"

#include <algorithm>

#include "spate/device/cpu/cpu_device.h"
#include "spate/device/cuda/cuda_stream.h"

namespace spate::cuda {
namespace {

std::byte* allocate_with(const Gpu& gpu, std::string_view what, size_t bytes,
                         FunctionRef<cudaError_t(void**, size_t)> allocate) {
  void* memory = nullptr;
  // For no bytes the runtime gives null, which here means that there is no room.
  const cudaError_t status = gpu.attempt([&] { return allocate(&memory, std::max(bytes, 1UZ)); });
  if (status == cudaErrorMemoryAllocation) return nullptr;
  gpu.check(what, status);
  return static_cast<std::byte*>(memory);
}

}  // namespace

std::byte* DeviceMemory::allocate(size_t bytes) {
  return allocate_with(gpu_, "cudaMalloc", bytes,
                       [](void** memory, size_t size) { return cudaMalloc(memory, size); });
}

void DeviceMemory::free(std::span<std::byte> memory) noexcept {
  gpu_.attempt([&] { return cudaFree(memory.data()); });
}

SystemMemory::Capacity DeviceMemory::capacity() const {
  Capacity capacity;
  gpu_.call("cudaMemGetInfo", [&] { return cudaMemGetInfo(&capacity.free, &capacity.total); });
  return capacity;
}

// Even plain cudaMemset may return early, and Spate's streams do not wait for the default stream.
void DeviceMemory::fill(std::span<std::byte> memory, std::byte value) {
  if (memory.empty()) return;
  gpu_.call("cudaMemsetAsync", [&] {
    return cudaMemsetAsync(memory.data(), std::to_integer<int>(value), memory.size(),
                           cudaStreamPerThread);
  });
  gpu_.call("cudaStreamSynchronize", [] { return cudaStreamSynchronize(cudaStreamPerThread); });
}

std::byte* PinnedMemory::allocate(size_t bytes) {
  return allocate_with(gpu_, "cudaHostAlloc", bytes, [](void** memory, size_t size) {
    return cudaHostAlloc(memory, size, cudaHostAllocPortable);
  });
}

void PinnedMemory::free(std::span<std::byte> memory) noexcept {
  gpu_.attempt([&] { return cudaFreeHost(memory.data()); });
}

SystemMemory::Capacity PinnedMemory::capacity() const { return HostMemory().capacity(); }

void PinnedMemory::fill(std::span<std::byte> memory, std::byte value) {
  std::ranges::fill(memory, value);
}

std::unique_ptr<Stream> CudaDevice::make_stream(std::string_view track) {
  return std::make_unique<CudaStream>(gpu_, track, tracer_);
}

}  // namespace spate::cuda
