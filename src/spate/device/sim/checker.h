// The simulated device's rules on who may touch which memory, and when. A real device needs none of
// this.
//
// It judges work as it is queued, by what is guaranteed to have happened before it and never by
// what happens to have finished. So a missing wait is a fault on every run, whatever the delays.
// Each stream, each event and the host has a vector clock (Fidge, 1988; Mattern, 1989): how much of
// every stream's work is known to be done. The host's threads share one.

#pragma once

#include <atomic>
#include <cstdint>
#include <map>
#include <mutex>
#include <shared_mutex>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "spate/base/function_ref.h"
#include "spate/device/device.h"
#include "spate/device/sim/guarded_memory.h"

namespace spate::sim {

// Memory that a copy or a kernel touches.
struct Operand {
  std::byte* data = nullptr;
  size_t size = 0;
  bool written = false;
};

// For each stream, the number of its operations that are known to be done.
using VectorClock = std::vector<uint64_t>;

// Thread-safe. Like a GPU, it fails for good: after the first fault, no more work runs.
class Checker {
 public:
  // Memory, as the system allocator hands it out. `guard` is null for pinned memory.
  void add_region(Place place, std::span<std::byte> memory, const GuardedMemory* guard);
  void remove_region(std::span<std::byte> memory);
  bool is_plain_host(const std::byte* address) const;
  // The blocks within it, as the pool lends them.
  void lent(std::span<std::byte> block);
  void returned(std::span<std::byte> block);

  // Returns the stream's number.
  size_t add_stream(Place device, std::string_view track);
  VectorClock record(size_t stream);
  void stream_waited(size_t stream, const VectorClock& event);
  void host_waited(const VectorClock& event);

  enum class Kind { kCopy, kKernel };
  // Judges an operation that is being queued, and points its operands at where their values are.
  // Throws if the device had already failed. `name` must be a literal.
  void admit(size_t stream, Kind kind, std::string_view name, std::span<Operand> operands);
  // Does the work, unless the device has failed.
  void run(FunctionRef<void()> work);

  void look_for_host_access();
  // A failure that is not the program's fault.
  void fail(std::string reason);
  void throw_if_failed() const;
  std::vector<std::string> faults();

 private:
  struct Region {
    size_t size;
    Place place;
    const GuardedMemory* guard;
  };
  struct Use {
    Operand operand;
    size_t stream;
    uint64_t tick;
    std::string_view name;
  };
  struct Block {
    size_t size;
    std::vector<Use> uses;  // those that the host may not have seen finish
  };
  struct StreamState {
    Place device;
    std::string track;
    VectorClock clock;
  };

  void check_operand(const Use& use, Kind kind);
  void check_order(const Use& use, Block& block, Place place);
  void check_guard(const Region& region);
  std::string describe(const Use& use) const;
  void report(std::string fault);
  void halt(std::string reason);

  mutable std::mutex mutex_;
  std::map<const std::byte*, Region> regions_;
  std::map<const std::byte*, Block> blocks_;
  std::vector<StreamState> streams_;
  VectorClock host_;
  std::vector<std::string> faults_;

  std::string failure_;  // fixed once `failed_` is set
  std::atomic<bool> failed_ = false;
  std::shared_mutex running_;  // shared by work in progress
};

}  // namespace spate::sim
