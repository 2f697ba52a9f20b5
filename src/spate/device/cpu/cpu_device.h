// The host as a device. Its streams do their work at once, so its events are born fired.

#pragma once

#include "spate/device/device.h"

namespace spate {

// Ordinary host memory, from the C library's allocator.
//
// Large allocations ask for huge pages: lookups in a big table otherwise miss the TLB every time.
class HostMemory final : public SystemMemory {
 public:
  size_t alignment() const override { return 64; }
  std::byte* allocate(size_t bytes) override;
  void free(std::span<std::byte> memory) noexcept override;
  Capacity capacity() const override;
  void fill(std::span<std::byte> memory, std::byte value) override;
};

class CpuDevice final : public Device {
 public:
  std::string name() const override { return "cpu"; }
  Place place() const override { return Place::host(); }
  SystemMemory& memory() override { return memory_; }
  SystemMemory& pinned_memory() override { return memory_; }
  std::unique_ptr<Stream> make_stream(std::string_view track) override;

 private:
  HostMemory memory_;
};

}  // namespace spate
