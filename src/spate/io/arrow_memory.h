// Keeps a want of memory within Arrow from being blamed on the file that it was reading.

#pragma once

#include <arrow/status.h>

#include <new>

#include "spate/base/headroom.h"

namespace spate {

// Arrow's status does not settle it. Its codecs call a failed allocation an I/O error, and a
// damaged length may ask for more than any sound file does.
inline void throw_if_out_of_memory(const arrow::Status& status) {
  constexpr size_t kLargestSoundBuffer = 2 * kGiB;
  if (!status.ok()) require_headroom(status.IsOutOfMemory() ? kLargestSoundBuffer : kHeadroom);
}

// A builder fails only for want of memory.
inline void need_memory(const arrow::Status& status) {
  if (!status.ok()) throw std::bad_alloc();
}

}  // namespace spate
