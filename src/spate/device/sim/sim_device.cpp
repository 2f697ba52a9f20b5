#include "spate/device/sim/sim_device.h"

#include <fmt/format.h>

#include <algorithm>
#include <iterator>
#include <map>
#include <memory>
#include <mutex>
#include <utility>

#include "spate/device/cpu/cpu_device.h"
#include "spate/device/device.h"
#include "spate/device/sim/checker.h"
#include "spate/device/sim/guarded_memory.h"
#include "spate/device/sim/sim_options.h"
#include "spate/device/sim/sim_stream.h"

namespace spate {
namespace {

using sim::Checker;
using sim::GuardedMemory;

class DeviceMemory final : public SystemMemory {
 public:
  DeviceMemory(const SimOptions& options, Checker& checker)
      : options_(options), checker_(checker) {}

  size_t alignment() const override { return 256; }
  std::byte* allocate(size_t bytes) override;
  void free(std::span<std::byte> memory) noexcept override;
  Capacity capacity() const override;
  void fill(std::span<std::byte> memory, std::byte value) override;
  void lent(std::span<std::byte> block) override { checker_.lent(block); }
  void returned(std::span<std::byte> block) noexcept override { checker_.returned(block); }

 private:
  const SimOptions options_;
  Checker& checker_;

  mutable std::mutex mutex_;
  std::map<std::byte*, std::unique_ptr<GuardedMemory>> regions_;
  size_t taken_ = 0;
  int64_t allocations_ = 0;
};

// Host memory that the checker knows of.
class PinnedMemory final : public SystemMemory {
 public:
  explicit PinnedMemory(Checker& checker) : checker_(checker) {}

  size_t alignment() const override { return host_.alignment(); }
  std::byte* allocate(size_t bytes) override;
  void free(std::span<std::byte> memory) noexcept override;
  Capacity capacity() const override { return host_.capacity(); }
  void fill(std::span<std::byte> memory, std::byte value) override { host_.fill(memory, value); }
  void lent(std::span<std::byte> block) override { checker_.lent(block); }
  void returned(std::span<std::byte> block) noexcept override { checker_.returned(block); }

 private:
  Checker& checker_;
  HostMemory host_;
};

std::byte* DeviceMemory::allocate(size_t bytes) {
  const std::scoped_lock lock(mutex_);
  if (allocations_ == options_.allocations_before_failure) return nullptr;
  if (bytes > options_.capacity - taken_) return nullptr;
  std::unique_ptr<GuardedMemory> region = GuardedMemory::make(bytes);
  if (!region) return nullptr;
  std::byte* const address = region->address();
  checker_.add_region(Place::device(options_.index), {address, bytes}, region.get());
  regions_.emplace(address, std::move(region));
  taken_ += bytes;
  ++allocations_;
  return address;
}

void DeviceMemory::free(std::span<std::byte> memory) noexcept {
  const std::scoped_lock lock(mutex_);
  checker_.remove_region(memory);
  regions_.erase(memory.data());
  taken_ -= memory.size();
}

SystemMemory::Capacity DeviceMemory::capacity() const {
  const std::scoped_lock lock(mutex_);
  return {.free = options_.capacity - taken_, .total = options_.capacity};
}

void DeviceMemory::fill(std::span<std::byte> memory, std::byte value) {
  const std::scoped_lock lock(mutex_);
  const GuardedMemory& region = *std::prev(regions_.upper_bound(memory.data()))->second;
  std::fill_n(region.behind(memory.data()), memory.size(), value);
}

std::byte* PinnedMemory::allocate(size_t bytes) {
  std::byte* const address = host_.allocate(bytes);
  if (address != nullptr) checker_.add_region(Place::pinned(), {address, bytes}, nullptr);
  return address;
}

void PinnedMemory::free(std::span<std::byte> memory) noexcept {
  checker_.remove_region(memory);
  host_.free(memory);
}

}  // namespace

struct SimDevice::Parts {
  Parts(const SimOptions& options, Tracer* tracer, std::shared_ptr<sim::Checker> machine)
      : checker(std::move(machine)),
        memory(options, *checker),
        pinned(*checker),
        streams{options, *checker, tracer} {}

  std::shared_ptr<sim::Checker> checker;
  DeviceMemory memory;
  PinnedMemory pinned;
  sim::StreamContext streams;
};

SimDevice::SimDevice(const SimOptions& options, Tracer* tracer, const SimDevice* peer)
    : parts_(std::make_unique<Parts>(
          options, tracer,
          peer != nullptr ? peer->parts_->checker : std::make_shared<sim::Checker>())) {}

SimDevice::~SimDevice() = default;

std::string SimDevice::name() const {
  return place().index == 0 ? "sim" : fmt::format("sim:{}", place().index);
}

Place SimDevice::place() const { return Place::device(parts_->streams.options.index); }
SystemMemory& SimDevice::memory() { return parts_->memory; }
SystemMemory& SimDevice::pinned_memory() { return parts_->pinned; }

std::unique_ptr<Stream> SimDevice::make_stream(std::string_view track) {
  return std::make_unique<sim::SimStream>(parts_->streams, track);
}

std::vector<std::string> SimDevice::faults() const { return parts_->checker->faults(); }

}  // namespace spate
