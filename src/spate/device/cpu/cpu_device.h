// The host as a device. Its streams do their work at once, so its events are born fired.

#pragma once

#include "spate/device/cpu/host_memory.h"
#include "spate/device/device.h"

namespace spate {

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
