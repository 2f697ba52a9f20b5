// One row of a table as it lies in memory, at 96 bytes for 17 weights:
//
//   key (8) | weights (4 each) | space (2) | step (2 + 4) | accumulator, shows, clicks (4 each)
//
// The rows of a table that is not trainable end after the space.
//
// While a row is on a device, the weights that it learns are stale here, and its slot there stands
// in the accumulator's place. The sign bit tells them apart.
// So rows have one size whatever the device, and a cap on memory evicts the same ones.

#pragma once

#include <bit>
#include <cmath>
#include <cstddef>
#include <cstdint>
#include <optional>
#include <span>

#include "spate/base/units.h"

namespace spate {

// A view, null by default. It is valid until rows are erased from its store.
class Row {
 public:
  static constexpr int64_t kMaxStep = (int64_t{1} << 48) - 1;

  static constexpr size_t stride(size_t width, bool trainable) {
    return round_up(sizeof(uint64_t) + width * sizeof(float) + (trainable ? kEnd : kStepHigh),
                    alignof(uint64_t));
  }

  Row() = default;
  Row(std::byte* data, size_t width) : data_(data), width_(width) {}

  explicit operator bool() const { return data_ != nullptr; }
  std::byte* data() const { return data_; }

  uint64_t& key() const { return *reinterpret_cast<uint64_t*>(data_); }
  std::span<float> weights() const {
    return {reinterpret_cast<float*>(data_ + sizeof(uint64_t)), width_};
  }
  std::span<const std::byte> key_and_weights() const {
    return {data_, sizeof(uint64_t) + weights().size_bytes()};
  }
  uint16_t& space() const { return field<uint16_t>(kSpace); }

  float& accumulator() const { return field<float>(kAccumulator); }
  // For a value from elsewhere, which may be anything.
  void set_accumulator(float value) const { accumulator() = std::abs(value); }
  std::optional<int32_t> slot() const {
    const auto bits = std::bit_cast<int32_t>(accumulator());
    return bits < 0 ? std::optional(bits & INT32_MAX) : std::nullopt;
  }
  void set_slot(int32_t slot) const { accumulator() = std::bit_cast<float>(slot | INT32_MIN); }

  // The counts are as of step(): decay is applied when they are next needed.
  float& shows() const { return field<float>(kShows); }
  float& clicks() const { return field<float>(kClicks); }
  int64_t step() const {
    return int64_t{field<uint16_t>(kStepHigh)} << 32 | field<uint32_t>(kStepLow);
  }
  void set_step(int64_t step) const {
    field<uint16_t>(kStepHigh) = static_cast<uint16_t>(step >> 32);
    field<uint32_t>(kStepLow) = static_cast<uint32_t>(step);
  }

 private:
  // Offsets from the end of the weights.
  enum Offset : size_t {
    kSpace = 0,
    kStepHigh = 2,
    kStepLow = 4,
    kAccumulator = 8,
    kShows = 12,
    kClicks = 16,
    kEnd = 20,
  };

  template <class T>
  T& field(Offset offset) const {
    return *reinterpret_cast<T*>(data_ + key_and_weights().size() + offset);
  }

  std::byte* data_ = nullptr;
  size_t width_ = 0;
};

}  // namespace spate
