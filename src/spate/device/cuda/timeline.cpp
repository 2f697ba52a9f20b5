#include "spate/device/cuda/timeline.h"

#include "spate/base/error.h"

namespace spate::cuda {

Timeline::Timeline(Gpu gpu, cudaStream_t stream, Tracer& tracer, std::string_view track)
    : gpu_(gpu), stream_(stream), tracer_(tracer), track_(track), anchor_(mark()) {
  anchor_.wait();
  anchor_time_ = Clock::now();
}

Timeline::~Timeline() {
  try {
    write_finished();
  } catch (const DeviceError&) {
    return;  // a GPU that has failed has no more times to give
  }
}

void Timeline::measure(std::string_view name, FunctionRef<void()> enqueue) {
  const std::scoped_lock lock(mutex_);
  write_finished();
  CudaEvent start = mark();
  enqueue();
  pending_.emplace_back(name, std::move(start), mark());
}

void Timeline::flush() {
  const std::scoped_lock lock(mutex_);
  write_finished();
}

CudaEvent Timeline::mark() const { return {gpu_, stream_, CudaEvent::Timing::kOn}; }

void Timeline::write_finished() {
  while (!pending_.empty() && pending_.front().end.fired()) {
    Interval& done = pending_.front();
    const Clock::time_point start = anchor_time_ + done.start.since(anchor_);
    const Clock::time_point end = start + done.end.since(done.start);
    tracer_.span(track_, done.name, start, end);
    anchor_ = std::move(done.end);
    anchor_time_ = end;
    pending_.pop_front();
  }
}

}  // namespace spate::cuda
