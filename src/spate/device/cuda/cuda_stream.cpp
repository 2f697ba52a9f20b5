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
