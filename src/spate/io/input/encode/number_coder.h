// Fits a NumberScale to a sample, and with it turns a number or its text into a value and keys.

#pragma once

#include <algorithm>
#include <array>
#include <cmath>
#include <cstddef>
#include <cstdint>
#include <limits>
#include <span>
#include <string_view>
#include <vector>

#include "spate/io/input/schema.h"
#include "spate/io/input/text/values.h"

namespace spate::input {

inline constexpr double kMostDeviations = 8;

NumberScale fit_scale(std::vector<double> values);

// Finite, even for an infinite value.
inline double compress(double value, double unit) {
  const double size = std::min(std::abs(value) / unit, std::numeric_limits<double>::max());
  return std::copysign(std::log(1 + size), value);
}

inline float normalise(double value, const NumberScale& scale) {
  const double deviations = (compress(value, scale.unit) - scale.mean) / scale.deviation;
  return static_cast<float>(std::clamp(deviations, -kMostDeviations, kMostDeviations));
}

// A binary search without a branch on the value, which would be mispredicted half the time.
inline size_t bucket_of(double value, const NumberScale& scale) {
  if (scale.edges.empty()) return 0;
  size_t first = 0;
  for (size_t left = scale.edges.size(); left > 1; left -= left / 2) {
    first += static_cast<size_t>(scale.edges[first + left / 2 - 1] < value) * (left / 2);
  }
  return first + static_cast<size_t>(scale.edges[first] < value);
}

// The key of a value in a column of integers, from its text and what that was read as.
uint64_t exact_key(std::string_view text, Number number, uint64_t seed);

struct CodedNumber {
  Number::State state = Number::State::kMissing;
  float value = 0;
  std::array<uint64_t, 2> keys = {};  // one for each seed
};

class NumberCoder {
 public:
  // There is a seed for each key that is wanted: of the bucket and then, if `exact`, of the value.
  // Most numbers in a log are small counts, and with `tabulate` every text of up to three digits is
  // coded beforehand.
  NumberCoder(NumberScale scale, Spelling spelling, std::span<const uint64_t> seeds, bool exact,
              bool tabulate);

  size_t keys() const { return seeds_.size(); }

  CodedNumber code(std::string_view text, DecimalMark mark) const {
    const size_t place = place_of(text);
    return place < values_.size() ? look_up(place) : compute(trim(text), mark);
  }

  // The same for a number of Records::read_numbers().
  CodedNumber code(double number) const;

 private:
  // Where a text is in the table, if it is. Lengths vary at random, so this does not loop over
  // them.
  static size_t place_of(std::string_view text) {
    const size_t length = text.size();
    if (length > 3) return SIZE_MAX;
    const char* const digits = length == 0 ? "0" : text.data();
    const auto digit = [&](size_t i) -> size_t { return static_cast<uint8_t>(digits[i] - '0'); };
    const size_t first = digit(0);
    const size_t middle = digit(length / 2);
    const size_t last = digit(length - (length > 0 ? 1 : 0));
    if (first > 9 || middle > 9 || last > 9) return SIZE_MAX;
    // The texts of each length follow all the shorter ones.
    static constexpr std::array<std::array<size_t, 4>, 4> kTerms = {
        {{0, 0, 0, 0}, {1, 0, 0, 1}, {11, 10, 0, 1}, {111, 100, 10, 1}}};
    const auto& terms = kTerms[length];
    return terms[0] + terms[1] * first + terms[2] * middle + terms[3] * last;
  }

  CodedNumber look_up(size_t place) const {
    return {.state = place == 0 ? Number::State::kMissing : Number::State::kValue,
            .value = values_[place],
            .keys = keys_[keys() > 0 ? place : 0]};
  }

  [[gnu::noinline]] CodedNumber compute(std::string_view text, DecimalMark mark) const;
  // All but the key of its exact value.
  CodedNumber code_value(double value) const;

  NumberScale scale_;
  Spelling spelling_;
  std::vector<uint64_t> seeds_;
  bool exact_;
  // Apart, so that a coder without keys needs little of the cache.
  std::vector<float> values_;
  std::vector<std::array<uint64_t, 2>> keys_;
};

}  // namespace spate::input
