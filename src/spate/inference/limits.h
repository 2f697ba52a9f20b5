// The stated limits of the inference server. Past each, a request is refused at once.

#pragma once

#include <chrono>
#include <cstddef>
#include <cstdint>

#include "spate/base/units.h"

namespace spate::serving {

inline constexpr size_t kMaxHeaderBytes = 16 * kKiB;
// Also of its values, were the shared ones written out in every row.
inline constexpr size_t kMaxRequestBytes = 16 * kMiB;
inline constexpr int64_t kMaxRequestRows = 65'536;
inline constexpr int64_t kMaxRequestCells = 4 << 20;  // rows times the model's columns

inline constexpr int kMaxConnections = 4096;
// The queue has the requests over 16 KiB (4 KiB of tensors) or of many rows, those for lists, and
// gRPC's.
inline constexpr size_t kMaxQueuedRequests = 256;
// Of all the bodies that are being received or are waiting, beyond the first part of each.
inline constexpr size_t kMaxBufferedBytes = 256 * kMiB;
inline constexpr size_t kUncountedBodyBytes = 64 * kKiB;

// To send a request or take its answer, and to stay silent between two.
inline constexpr std::chrono::seconds kTransferTime{20};
inline constexpr std::chrono::seconds kIdleTime{120};

}  // namespace spate::serving
