// One place's pool: best fit within large chunks, split on allocation and merged on release.
//
// It has no notion of streams. Memory that is freed may be lent again at once, so whoever queues
// work on a block keeps it until that work is done.
//
// When it has to grow:
// - A request above a quarter of a refill gets a chunk of its own size and a sixteenth more. Under
//   a limit, that chunk is only ever lent whole.
// - A request above 16 refills, or above the first chunk if that is larger, goes straight to the
//   system and back. It is still counted.
// - Under a limit, a chunk size that is at its default is cut to at most an eighth of the limit.
// - Before it gives up, it hands back its wholly free chunks, and then tries smaller chunks.
//
// Under AddressSanitizer, its free host memory is poisoned.

#pragma once

#include <atomic>
#include <chrono>
#include <cstdint>
#include <deque>
#include <span>
#include <string>
#include <thread>
#include <vector>

#include "spate/memory/allocator.h"
#include "spate/memory/free_blocks.h"

namespace spate {

// A lock for sections that last some tens of nanoseconds.
//
// It costs one atomic exchange where a mutex costs two, and those are most of an allocation's time.
class SpinLock {
 public:
  void lock() {
    while (held_.exchange(true, std::memory_order_acquire)) wait();
  }
  void unlock() { held_.store(false, std::memory_order_release); }

 private:
  // It yields, so that a holder that has lost its core gets it back. A holder that takes longer
  // than that is in a system call, such as cudaMalloc, and is not worth a core.
  [[gnu::cold]] void wait() const {
    constexpr int kYields = 100;
    constexpr std::chrono::microseconds kNap(200);
    for (int64_t tries = 0; held_.load(std::memory_order_relaxed); ++tries) {
      tries < kYields ? std::this_thread::yield() : std::this_thread::sleep_for(kNap);
    }
  }

  std::atomic<bool> held_ = false;
};

// Thread-safe. It must outlive its loans, and `system` must outlive it.
class Pool {
 public:
  // Unless `sized`, the pool ignores the sizing in `options` and grows by the defaults.
  Pool(Place place, SystemMemory& system, const AllocatorOptions& options, bool sized,
       Tracer* tracer);
  ~Pool();

  // At least one byte. Throws OutOfMemory.
  Loan allocate(size_t bytes);
  // A loan that was already returned, or is another pool's, is refused. Destructors call this, so
  // it is the next allocate() that throws the UsageError.
  void free(const Loan& loan) noexcept;

  // Hands wholly free chunks back to the system.
  void release();
  MemoryUsage usage() const;

 private:
  Block& take(size_t size);
  Block& grow(size_t size);
  size_t chunk_size(bool first) const;
  Block* reserve(size_t wanted, size_t needed);
  void unreserve(Block& block);
  void release_free_chunks();

  void split(Block& block, size_t size);
  void merge_and_file(Block& freed);
  void absorb_above(Block& block);
  Block& new_record();
  void recycle(Block& record);

  void poison(std::span<std::byte> memory) const;
  void unpoison(std::span<std::byte> memory) const;
  void trace(uint64_t loan) const;
  [[noreturn]] void throw_out_of_memory(size_t bytes) const;

  SystemMemory& system_;
  const AllocatorOptions options_;
  const bool sized_;
  const size_t granule_;
  const size_t largest_chunk_;
  Tracer* const tracer_;
  const std::string bytes_counter_;
  const std::string loan_counter_;

  mutable SpinLock lock_;  // guards all below
  MemoryUsage usage_;
  uint64_t loans_ = 0;
  bool refused_a_free_ = false;
  std::vector<Block*> chunks_;  // the lowest block of each, whose record outlasts every merge
  std::deque<Block> records_;   // never shrinks, so even a stale loan points at a record
  Block* spare_records_ = nullptr;
  FreeBlocks free_;
  FreeBlocks free_whole_;
};

}  // namespace spate
