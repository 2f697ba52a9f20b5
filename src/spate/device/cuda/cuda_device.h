// An NVIDIA GPU as a device.

#pragma once

#include "spate/base/trace.h"
#include "spate/device/cuda/cuda_memory.h"
#include "spate/device/cuda/gpu.h"
#include "spate/device/device.h"

namespace spate::cuda {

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
