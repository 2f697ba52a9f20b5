// A CUDA stream that runs apart from all others, the default one included, and its timeline.

#pragma once

#include <deque>
#include <memory>
#include <mutex>
#include <string>
#include <string_view>

#include "spate/base/trace.h"
#include "spate/device/cuda/cuda_event.h"
#include "spate/device/cuda/gpu.h"
#include "spate/device/device.h"

namespace spate::cuda {

// Puts a stream's work in the trace at the times when the GPU did it, not when the host queued it.
//
// Brackets each piece of work with two events, and reads them on some later call, once they have
// fired. Only its constructor waits for the GPU. Thread-safe.
class Timeline {
 public:
  // The stream is idle. It and the tracer must outlive the timeline.
  Timeline(Gpu gpu, cudaStream_t stream, Tracer& tracer, std::string_view track);
  // Flushes.
  ~Timeline();

  // Times what `enqueue` puts on the stream. `name` must outlive the timeline.
  void measure(std::string_view name, FunctionRef<void()> enqueue);
  // Writes what has finished by now.
  void flush();

 private:
  struct Interval {
    std::string_view name;
    CudaEvent start;
    CudaEvent end;
  };

  CudaEvent mark() const;
  void write_finished();

  Gpu gpu_;
  cudaStream_t stream_;
  Tracer& tracer_;
  std::string track_;

  std::mutex mutex_;
  std::deque<Interval> pending_;
  // An event whose time on the host's clock is known. It moves along with the work, because the
  // runtime gives elapsed times as floats, which are too coarse to span a long run.
  CudaEvent anchor_;
  Clock::time_point anchor_time_;
};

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
