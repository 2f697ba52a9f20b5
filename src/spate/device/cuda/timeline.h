// Puts a stream's work in the trace at the times when the GPU did it, not when the host queued it.

#pragma once

#include <deque>
#include <mutex>
#include <string>
#include <string_view>

#include "spate/base/trace.h"
#include "spate/device/cuda/cuda_event.h"

namespace spate::cuda {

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

}  // namespace spate::cuda
