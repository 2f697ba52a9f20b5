#include "spate/device/sim/sim_device.h"

#include <fmt/format.h>

#include <utility>

#include "spate/device/sim/checker.h"
#include "spate/device/sim/sim_memory.h"
#include "spate/device/sim/sim_stream.h"

namespace spate {

struct SimDevice::Parts {
  Parts(const SimOptions& options, Tracer* tracer, std::shared_ptr<sim::Checker> machine)
      : checker(std::move(machine)),
        memory(options, *checker),
        pinned(*checker),
        streams{options, *checker, tracer} {}

  std::shared_ptr<sim::Checker> checker;
  sim::DeviceMemory memory;
  sim::PinnedMemory pinned;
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
