#include "spate/device/cuda/cuda_device.h"

#include "spate/device/cuda/cuda_stream.h"

namespace spate::cuda {

std::unique_ptr<Stream> CudaDevice::make_stream(std::string_view track) {
  return std::make_unique<CudaStream>(gpu_, track, tracer_);
}

}  // namespace spate::cuda
