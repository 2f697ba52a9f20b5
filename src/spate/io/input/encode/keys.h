// The keys of IDs.

#pragma once

#include <xxhash.h>

#include <cstdint>
#include <limits>
#include <string_view>

#include "spate/base/random.h"

namespace spate::input {

// Saved models depend on these functions.
inline uint64_t space_seed(std::string_view name) { return XXH3_64bits(name.data(), name.size()); }

inline uint64_t key_of(std::string_view text, uint64_t seed) {
  return XXH3_64bits_withSeed(text.data(), text.size(), seed);
}

// The key of a bucket, an hour or a weekday. That of an empty cell is key_of("").
inline uint64_t key_of_index(size_t index, uint64_t seed) { return mix(seed + index); }

// All crosses share this many keys, which bounds their rows however long a model is continued.
inline constexpr int64_t kCrossKeys = 1 << 22;
inline constexpr int64_t kCrossKeyGap = std::numeric_limits<int64_t>::max() / (kCrossKeys / 2);

// The key of a schema's cross of that number. Keys are hashes already, and an ONNX graph can work
// this out in signed integers, none of which overflows.
inline uint64_t key_of_cross(uint64_t first, uint64_t second, int64_t number) {
  const int64_t sum = static_cast<int64_t>(first) / 2 + static_cast<int64_t>(second) / 3 + number;
  return ((sum & (kCrossKeys - 1)) - kCrossKeys / 2) * kCrossKeyGap;
}

}  // namespace spate::input
