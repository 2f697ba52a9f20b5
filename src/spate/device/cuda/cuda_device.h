// An NVIDIA GPU as a device.

#pragma once

#include "spate/base/trace.h"
#include "spate/device/cuda/gpu.h"
#include "spate/device/device.h"

namespace spate::cuda {

// The system allocators of a GPU: its own memory, and page-locked memory on the host.
//
// Their calls are slow and may wait for the whole GPU, which is why a pool stands in front of them.
inline constexpr size_t kAlignment = 256;

class DeviceMemory final : public SystemMemory {
 public:
  explicit DeviceMemory(Gpu gpu) : gpu_(gpu) {}

  size_t alignment() const override { return kAlignment; }
  std::byte* allocate(size_t bytes) override;
  void free(std::span<std::byte> memory) noexcept override;
  Capacity capacity() const override;
  void fill(std::span<std::byte> memory, std::byte value) override;

 private:
  Gpu gpu_;
};

// Every GPU of the process sees it as pinned, so one pool can serve them all.
class PinnedMemory final : public SystemMemory {
 public:
  explicit PinnedMemory(Gpu gpu) : gpu_(gpu) {}

  size_t alignment() const override { return kAlignment; }
  std::byte* allocate(size_t bytes) override;
  void free(std::span<std::byte> memory) noexcept override;
  Capacity capacity() const override;
  void fill(std::span<std::byte> memory, std::byte value) override;

 private:
  Gpu gpu_;
};

class CudaDevice final : public Device {
 public:
  // A stream writes the last of its work to the tracer as it is destroyed.
  CudaDevice(Gpu gpu, Tracer* tracer) : gpu_(gpu), tracer_(tracer), memory_(gpu), pinned_(gpu) {}

  std::string name() const override { return gpu_.name(); }
  Place place() const override { return Place::device(gpu_.index()); }
  SystemMemory& memory() override { return memory_; }
  SystemMemory& pinned_memory() override { return pinned_; }
  std::unique_ptr<Stream> make_stream(std::string_view track) override;

 private:
  Gpu gpu_;
  Tracer* tracer_;
  DeviceMemory memory_;
  PinnedMemory pinned_;
};

}  // namespace spate::cuda
