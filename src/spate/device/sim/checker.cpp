#include "spate/device/sim/checker.h"

#include <algorithm>
#include <iterator>
#include <utility>

#include "spate/base/error.h"
#include "spate/base/text.h"

namespace spate::sim {
namespace {

void join(VectorClock& into, const VectorClock& other) {
  into.resize(std::max(into.size(), other.size()));
  for (size_t i = 0; i < other.size(); ++i) into[i] = std::max(into[i], other[i]);
}

bool has_seen(const VectorClock& clock, size_t stream, uint64_t tick) {
  return stream < clock.size() && clock[stream] >= tick;
}

// The entry that holds all of the bytes, in a map from addresses to things with a size; or null.
auto containing(auto& ranges, const std::byte* data, size_t size) -> decltype(&ranges.at(data)) {
  const auto after = ranges.upper_bound(data);
  if (after == ranges.begin()) return nullptr;
  auto& [start, range] = *std::prev(after);
  return data + size <= start + range.size ? &range : nullptr;
}

bool conflict(const Operand& a, const Operand& b) {
  return (a.written || b.written) && a.data < b.data + b.size && b.data < a.data + a.size;
}

// Whether anything that conflicts with `earlier` also conflicts with `later`.
bool covers(const Operand& later, const Operand& earlier) {
  return (later.written || !earlier.written) && later.data <= earlier.data &&
         earlier.data + earlier.size <= later.data + later.size;
}

}  // namespace

void Checker::add_region(Place place, std::span<std::byte> memory, const GuardedMemory* guard) {
  const std::scoped_lock lock(mutex_);
  regions_[memory.data()] = {memory.size(), place, guard};
}

void Checker::remove_region(std::span<std::byte> memory) {
  const std::scoped_lock lock(mutex_);
  if (const auto region = regions_.extract(memory.data())) check_guard(region.mapped());
}

bool Checker::is_plain_host(const std::byte* address) const {
  const std::scoped_lock lock(mutex_);
  return containing(regions_, address, 1) == nullptr;
}

void Checker::lent(std::span<std::byte> block) {
  const std::scoped_lock lock(mutex_);
  blocks_[block.data()] = {.size = block.size()};
}

void Checker::returned(std::span<std::byte> block) {
  const std::scoped_lock lock(mutex_);
  const auto entry = blocks_.extract(block.data());
  if (!entry) return report("a block was freed that had not been lent");
  for (const Use& use : entry.mapped().uses) {
    if (has_seen(host_, use.stream, use.tick)) continue;
    return report(fmt::format("{} of {} memory were freed while {} was pending",
                              format_bytes(block.size()),
                              containing(regions_, block.data(), 1)->place, describe(use)));
  }
}

size_t Checker::add_stream(Place device, std::string_view track) {
  const std::scoped_lock lock(mutex_);
  streams_.push_back({device, std::string(track), VectorClock(streams_.size() + 1)});
  return streams_.size() - 1;
}

VectorClock Checker::record(size_t stream) {
  const std::scoped_lock lock(mutex_);
  return streams_[stream].clock;
}

void Checker::stream_waited(size_t stream, const VectorClock& event) {
  const std::scoped_lock lock(mutex_);
  join(streams_[stream].clock, event);
}

void Checker::host_waited(const VectorClock& event) {
  const std::scoped_lock lock(mutex_);
  join(host_, event);
}

void Checker::admit(size_t stream, Kind kind, std::string_view name, std::span<Operand> operands) {
  throw_if_failed();
  const std::scoped_lock lock(mutex_);
  const uint64_t tick = ++streams_[stream].clock[stream];
  for (Operand& operand : operands) {
    if (operand.size == 0) continue;
    check_operand({operand, stream, tick, name}, kind);
    const Region* const region = containing(regions_, operand.data, 1);
    if (region != nullptr && region->guard != nullptr) {
      operand.data = region->guard->behind(operand.data);
    }
  }
}

void Checker::run(FunctionRef<void()> work) {
  const std::shared_lock running(running_);
  if (!failed_) work();
}

void Checker::look_for_host_access() {
  const std::scoped_lock lock(mutex_);
  for (const auto& [address, region] : regions_) check_guard(region);
}

void Checker::fail(std::string reason) {
  const std::scoped_lock lock(mutex_);
  halt(std::move(reason));
}

void Checker::throw_if_failed() const {
  if (failed_) throw DeviceError("the simulated device failed: {}", failure_);
}

std::vector<std::string> Checker::faults() {
  look_for_host_access();
  const std::scoped_lock lock(mutex_);
  return faults_;
}

void Checker::check_operand(const Use& use, Kind kind) {
  const Region* const region = containing(regions_, use.operand.data, 1);
  if (region == nullptr) {
    if (kind == Kind::kKernel) report(fmt::format("{} was given plain host memory", describe(use)));
    return;
  }
  if (kind == Kind::kKernel && !region->place.host_can_access() &&
      region->place != streams_[use.stream].device) {
    return report(fmt::format("{} was given the memory of {}", describe(use), region->place));
  }
  Block* const block = containing(blocks_, use.operand.data, use.operand.size);
  if (block == nullptr) {
    return report(fmt::format("{} was given {} memory that is free, or runs past its block",
                              describe(use), region->place));
  }
  check_order(use, *block, region->place);
}

void Checker::check_order(const Use& use, Block& block, Place place) {
  std::erase_if(block.uses, [&](const Use& earlier) {
    return has_seen(host_, earlier.stream, earlier.tick) ||
           (earlier.stream == use.stream && covers(use.operand, earlier.operand));
  });
  for (const Use& earlier : block.uses) {
    if (conflict(earlier.operand, use.operand) &&
        !has_seen(streams_[use.stream].clock, earlier.stream, earlier.tick)) {
      report(fmt::format("{} uses {} memory without waiting for {}", describe(use), place,
                         describe(earlier)));
    }
  }
  block.uses.push_back(use);
}

void Checker::check_guard(const Region& region) {
  if (region.guard != nullptr && region.guard->touched()) {
    report(fmt::format("the host read or wrote the memory of {}", region.place));
  }
}

std::string Checker::describe(const Use& use) const {
  return fmt::format("{:?} on the {} stream", use.name, streams_[use.stream].track);
}

// What follows a failure is only its echo: with no work running, nothing is pending.
void Checker::report(std::string fault) {
  if (failed_) return;
  faults_.push_back(fault);
  halt(std::move(fault));
}

void Checker::halt(std::string reason) {
  // Work in progress ends first, so the offence that was just found does no real harm.
  const std::scoped_lock idle(running_);
  if (failed_) return;
  failure_ = std::move(reason);
  failed_ = true;
}

}  // namespace spate::sim
