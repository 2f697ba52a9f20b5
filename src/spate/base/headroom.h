// Whether the process is about to run out of memory, for use around libraries that crash when it
// does, or that blame their input.

#pragma once

#include <sys/mman.h>

#include <cstddef>
#include <new>

#include "spate/base/units.h"

namespace spate {

// More than a thread's stack, and than any such library takes for itself in one call.
inline constexpr size_t kHeadroom = 16 * kMiB;

// Whether the system would give that much more just now. It touches none of it, and is safe in a
// signal handler.
inline bool has_headroom(size_t bytes = kHeadroom) {
  void* const memory = mmap(nullptr, bytes, PROT_READ | PROT_WRITE,
                            MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);
  if (memory == MAP_FAILED) return false;
  munmap(memory, bytes);
  return true;
}

inline void require_headroom(size_t bytes = kHeadroom) {
  if (!has_headroom(bytes)) throw std::bad_alloc();
}

}  // namespace spate
