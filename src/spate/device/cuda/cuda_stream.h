// A CUDA stream that runs apart from all others, the default stream included.

#pragma once

#include <memory>

#include "spate/device/cuda/gpu.h"
#include "spate/device/cuda/timeline.h"
#include "spate/device/device.h"

namespace spate::cuda {

class CudaStream final : public Stream {
 public:
  CudaStream(Gpu gpu, std::string_view track, Tracer* tracer);
  ~CudaStream() override;

  // It blocks the host unless one side is on a GPU and the other is pinned or on a GPU too.
  void copy(std::span<const std::byte> from, std::span<std::byte> to) override;
  // Once the host has waited for the event, the work before it is in the trace.
  EventPtr record() override;
  // An event of another kind of device is waited for on the host.
  void wait(const EventPtr& event) override;

  // Lets `work` queue something on the stream, which the trace then shows as `name`, a literal.
  void enqueue(std::string_view name, FunctionRef<void(cudaStream_t)> work);
  // Waits for the stream without throwing, for destructors.
  void drain() noexcept;
  const Gpu& gpu() const { return gpu_; }

 private:
  struct Destroy {
    Gpu gpu;
    void operator()(cudaStream_t stream) const;
  };

  Gpu gpu_;
  std::unique_ptr<CUstream_st, Destroy> stream_;
  std::shared_ptr<Timeline> timeline_;  // null without a tracer
};

}  // namespace spate::cuda
