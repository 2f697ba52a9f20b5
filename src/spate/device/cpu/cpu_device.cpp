#include "spate/device/cpu/cpu_device.h"

#include <algorithm>

#include "spate/base/error.h"

namespace spate {
namespace {

class FiredEvent final : public Event {
 public:
  bool fired() const override { return true; }
  void wait() const override {}
};

class CpuStream final : public Stream {
 public:
  void copy(std::span<const std::byte> from, std::span<std::byte> to) override {
    ensure(from.size() == to.size(), "cannot copy {} bytes into {}", from.size(), to.size());
    std::ranges::copy(from, to.begin());
  }
  EventPtr record() override { return fired_; }
  void wait(const EventPtr& event) override { event->wait(); }

 private:
  EventPtr fired_ = std::make_shared<FiredEvent>();
};

}  // namespace

std::unique_ptr<Stream> CpuDevice::make_stream(std::string_view /*track*/) {
  return std::make_unique<CpuStream>();
}

}  // namespace spate
