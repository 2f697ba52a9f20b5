// How a table's rows and their gradients travel between processes.

#pragma once

#include <bit>
#include <cstddef>
#include <cstdint>
#include <cstring>
#include <span>

namespace spate {

// In training. Rows to score with are always exact.
enum class Wire { kFp32, kBf16 };

namespace packed {

// Records are packed, so their fields are not aligned.
template <class T>
void put(std::byte*& at, T value) {
  std::memcpy(at, &value, sizeof value);
  at += sizeof value;
}

template <class T>
T take(const std::byte*& at) {
  T value;
  std::memcpy(&value, at, sizeof value);
  at += sizeof value;
  return value;
}

inline size_t row_size(Wire wire, size_t width) { return width * (wire == Wire::kBf16 ? 2 : 4); }

inline void put_row(std::byte* at, Wire wire, std::span<const float> row) {
  if (wire == Wire::kFp32) return static_cast<void>(std::memcpy(at, row.data(), row.size_bytes()));
  for (const float value : row) {
    const auto bits = std::bit_cast<uint32_t>(value);
    put(at, static_cast<uint16_t>((bits + 0x7FFF + (bits >> 16 & 1)) >> 16));  // to nearest, even
  }
}

template <bool kAdd>
void take_row(const std::byte* at, Wire wire, std::span<float> row) {
  const auto set = [](float& value, float taken) { value = kAdd ? value + taken : taken; };
  if (wire == Wire::kFp32) {
    for (float& value : row) set(value, take<float>(at));
  } else {
    for (float& value : row) set(value, std::bit_cast<float>(uint32_t{take<uint16_t>(at)} << 16));
  }
}

}  // namespace packed
}  // namespace spate
