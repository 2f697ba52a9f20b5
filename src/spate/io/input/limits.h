// The stated limits on input. They are far above real use, and turn a file that is not what it
// seems into a quick refusal.

#pragma once

#include <cstddef>
#include <cstdint>

#include "spate/base/units.h"

namespace spate::input {

inline constexpr size_t kMaxRowBytes = 16 * kMiB;
inline constexpr size_t kMaxColumns = 10'000;  // a list of numbers counts as that many
inline constexpr size_t kMaxListLength = 100'000;
inline constexpr size_t kMaxLabelValues = 100;
inline constexpr int32_t kMaxGroupRows = 100'000;
// Of a user's events, only the latest are kept.
inline constexpr int64_t kMaxUserEvents = 10'000;

// Decoding a chunk may take this much memory and, of a binary file, so many times its size more.
inline constexpr int64_t kMaxDecodedBytes = 160 * kMiB;
inline constexpr int64_t kMaxExpansion = 100;
inline constexpr size_t kMaxOrcFooterBytes = 40 * kMiB;
inline constexpr int64_t kMaxRowsPerByte = 100'000;
inline constexpr int kMaxNesting = 64;

// A chunk has this many records, unless they pass the size first or a file or row group ends.
inline constexpr int64_t kChunkRows = 1024;
inline constexpr size_t kChunkBytes = 4 * kMiB;

// A schema is inferred from about this much, whichever is less.
inline constexpr int64_t kSampleRows = 32 * kChunkRows;
inline constexpr size_t kSampleBytes = 8 * kMiB;

}  // namespace spate::input
