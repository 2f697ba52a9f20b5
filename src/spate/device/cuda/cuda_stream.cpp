#include "spate/device/cuda/cuda_stream.h"

#include "spate/base/error.h"
#include "spate/device/cuda/cuda_event.h"

namespace spate::cuda {
namespace {

bool is_pageable(const Gpu& gpu, const void* memory) {
  cudaPointerAttributes found{};
  gpu.call("cudaPointerGetAttributes", [&] { return cudaPointerGetAttributes(&found, memory); });
  return found.type == cudaMemoryTypeUnregistered;
}

// It may outlive its stream, whose timeline has then written everything.
class TracedEvent final : public CudaEvent {
 public:
  TracedEvent(Gpu gpu, cudaStream_t stream, std::weak_ptr<Timeline> timeline)
      : CudaEvent(gpu, stream, Timing::kOff), timeline_(std::move(timeline)) {}

  void wait() const override {
    CudaEvent::wait();
    if (const auto timeline = timeline_.lock()) timeline->flush();
  }

 private:
  std::weak_ptr<Timeline> timeline_;
};

}  // namespace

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

CudaStream::CudaStream(Gpu gpu, std::string_view track, Tracer* tracer)
    : gpu_(gpu), stream_(nullptr, Destroy{gpu}) {
  gpu_.call("cudaStreamCreateWithFlags", [&] {
    return cudaStreamCreateWithFlags(std::out_ptr(stream_), cudaStreamNonBlocking);
  });
  if (tracer != nullptr)
    timeline_ = std::make_shared<Timeline>(gpu_, stream_.get(), *tracer, track);
}

CudaStream::~CudaStream() { drain(); }

void CudaStream::copy(std::span<const std::byte> from, std::span<std::byte> to) {
  ensure(from.size() == to.size(), "cannot copy {} bytes into {}", from.size(), to.size());
  if (from.empty()) return;
  enqueue("copy", [&](cudaStream_t stream) {
    gpu_.call("cudaMemcpyAsync", [&] {
      return cudaMemcpyAsync(to.data(), from.data(), from.size(), cudaMemcpyDefault, stream);
    });
  });
  // The runtime promises only that it "might" be done with pageable memory when it returns.
  if (is_pageable(gpu_, from.data()) || is_pageable(gpu_, to.data())) synchronize();
}

EventPtr CudaStream::record() {
  if (timeline_) return std::make_shared<TracedEvent>(gpu_, stream_.get(), timeline_);
  return std::make_shared<CudaEvent>(gpu_, stream_.get(), CudaEvent::Timing::kOff);
}

void CudaStream::wait(const EventPtr& event) {
  const auto* own = dynamic_cast<const CudaEvent*>(event.get());
  if (own == nullptr) return event->wait();
  gpu_.call("cudaStreamWaitEvent",
            [&] { return cudaStreamWaitEvent(stream_.get(), own->handle()); });
}

void CudaStream::enqueue(std::string_view name, FunctionRef<void(cudaStream_t)> work) {
  if (!timeline_) return work(stream_.get());
  timeline_->measure(name, [&] { work(stream_.get()); });
}

void CudaStream::drain() noexcept {
  gpu_.attempt([&] { return cudaStreamSynchronize(stream_.get()); });
}

void CudaStream::Destroy::operator()(cudaStream_t stream) const {
  gpu.attempt([&] { return cudaStreamDestroy(stream); });
}

}  // namespace spate::cuda
