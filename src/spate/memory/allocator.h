// The place allocator: one pool for each of host, pinned and device memory.
//
// Once the pools have grown to fit a step, a step asks the system for nothing. Freed memory may be
// lent again at once, so a buffer has to be kept for as long as queued work uses it.
//
// A trace gets two counters for each place: `host memory` is the bytes in use, and `host block` is
// the number of the block just lent or returned.

#pragma once

#include <cstddef>
#include <cstdint>
#include <memory>
#include <span>
#include <utility>
#include <vector>

#include "spate/base/trace.h"
#include "spate/device/device.h"

namespace spate {

// How the allocator's pools are sized and checked.
struct AllocatorOptions {
  // Sizing governs only the memory that kernels work in: each device's own, which for the CPU is
  // the host's. Beside a GPU, host and pinned memory grow by the defaults and have no limit.
  int64_t first_mib = 32;   // the first chunk
  int64_t refill_mib = 32;  // each later chunk; a request above a quarter of it gets its own
  double fraction = 0;      // if not 0, each chunk is this share of the place's free memory instead
  int64_t limit_mib = 0;    // the most that a place may reserve; 0 for no limit

  // These govern every place.
  bool fill = false;    // set new memory to 0xEF, so that reading it before writing it shows
  bool system = false;  // no pooling: every request goes to the system allocator
};

class Pool;
struct Block;

// A pool's receipt for a block, which lets it take the block back without a search.
struct Loan {
  Pool* pool = nullptr;
  Block* block = nullptr;
  uint64_t number = 0;
  std::byte* data = nullptr;
};

// Owns a block of a place's memory. It must not outlive its allocator.
class Buffer {
 public:
  Buffer() = default;
  Buffer(Buffer&& other) noexcept
      : loan_(std::exchange(other.loan_, {})),
        size_(std::exchange(other.size_, 0)),
        place_(other.place_) {}
  Buffer& operator=(Buffer&& other) noexcept {
    if (this == &other) return *this;
    if (loan_.pool != nullptr) give_back();
    loan_ = std::exchange(other.loan_, {});
    size_ = std::exchange(other.size_, 0);
    place_ = other.place_;
    return *this;
  }
  ~Buffer() {
    if (loan_.pool != nullptr) give_back();
  }

  std::byte* data() const { return loan_.data; }
  // As asked for, before rounding.
  size_t size() const { return size_; }
  std::span<std::byte> bytes() const { return {data(), size_}; }
  Place place() const { return place_; }

 private:
  friend class Allocator;

  Buffer(Pool& pool, Place place, size_t bytes);
  void give_back() noexcept;

  Loan loan_;
  size_t size_ = 0;
  Place place_;
};

// A place's figures at one instant. A buffer counts as its size rounded up to the place's
// alignment, which is 64 bytes on the host and 256 on a device.
struct MemoryUsage {
  Place place;
  size_t used = 0;
  size_t peak = 0;
  size_t reserved = 0;  // taken from the system, whether in use or not
  size_t peak_reserved = 0;
  size_t largest_free = 0;
  int64_t system_allocations = 0;
};

// Thread-safe. A place's pool is made when the place is first asked for memory.
class Allocator {
 public:
  // Serves the host and the given devices, which must outlive it. Pinned memory comes from the
  // first device that is not the CPU. Throws InputError if the options are out of range.
  explicit Allocator(std::vector<Device*> devices = {}, const AllocatorOptions& options = {},
                     Tracer* tracer = nullptr);
  // Serves host memory out of chunks that it takes from another allocator, which must outlive it
  // and counts them as used. It has a lock of its own, so it is for a thread that allocates often.
  Allocator(Allocator& upstream, int64_t chunk_mib);
  ~Allocator();

  // Uninitialised and aligned for the place. Throws OutOfMemory. Zero bytes is allowed.
  Buffer allocate(Place place, size_t bytes);

  // Hands every wholly free chunk back to the system.
  void release();

  size_t used(Place place) const { return usage(place).used; }
  size_t peak(Place place) const { return usage(place).peak; }
  MemoryUsage usage(Place place) const;
  // For each place that has been asked for memory.
  std::vector<MemoryUsage> usage() const;

 private:
  struct Pools;
  std::unique_ptr<Pools> pools_;
};

}  // namespace spate
