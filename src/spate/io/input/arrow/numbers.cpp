#include "spate/io/input/arrow/numbers.h"

#include <arrow/array.h>
#include <arrow/util/bit_util.h>
#include <fast_float/fast_float.h>

#include <algorithm>
#include <array>
#include <charconv>
#include <cmath>
#include <cstdint>
#include <span>

namespace spate::input {
namespace {

template <class T>
double as_read(T value) {
  return static_cast<double>(value);
}

// The float nearest to 0.1 is written as 0.1, which is not the double that it widens to.
template <>
double as_read(float value) {
  if (!std::isfinite(value) || value == std::trunc(value)) return value;
  std::array<char, 24> digits;
  double read = 0;
  fast_float::from_chars(digits.data(), std::to_chars(digits.begin(), digits.end(), value).ptr,
                         read);
  return read;
}

template <class T>
bool append_numbers_of(const arrow::Array& array, std::vector<double>& numbers) {
  const T* const values = array.data()->GetValues<T>(1);
  numbers.resize(numbers.size() + array.length());
  const std::span added = std::span(numbers).last(array.length());
  const uint8_t* const validity = array.null_bitmap_data();
  for (int64_t i = 0; i < array.length(); ++i) {
    const bool valid = validity == nullptr || arrow::bit_util::GetBit(validity, array.offset() + i);
    added[i] = valid ? as_read(values[i]) : double{NAN};
  }
  return std::ranges::none_of(added, [](double number) { return std::abs(number) >= 0x1p53; });
}

}  // namespace

bool append_numbers(const arrow::Array& array, std::vector<double>& numbers) {
  using Type = arrow::Type;
  // clang-format off
  switch (array.type_id()) {
    case Type::INT8: return append_numbers_of<int8_t>(array, numbers);
    case Type::INT16: return append_numbers_of<int16_t>(array, numbers);
    case Type::INT32: return append_numbers_of<int32_t>(array, numbers);
    case Type::INT64: return append_numbers_of<int64_t>(array, numbers);
    case Type::UINT8: return append_numbers_of<uint8_t>(array, numbers);
    case Type::UINT16: return append_numbers_of<uint16_t>(array, numbers);
    case Type::UINT32: return append_numbers_of<uint32_t>(array, numbers);
    case Type::UINT64: return append_numbers_of<uint64_t>(array, numbers);
    case Type::FLOAT: return append_numbers_of<float>(array, numbers);
    case Type::DOUBLE: return append_numbers_of<double>(array, numbers);
    default: return false;
  }
  // clang-format on
}

}  // namespace spate::input
