#include "spate/io/input/arrow/numbers.h"

#include <arrow/array.h>
#include <arrow/extension_type.h>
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

template <class T, class Lists>
void append_lists_of(const Lists& array, FloatLists& lists) {
  if (array.length() == 0) return;
  const arrow::Array& items = *array.values();
  const T* const values = items.data()->GetValues<T>(1);
  const bool has_nulls = items.null_bitmap_data() != nullptr;
  lists.values.reserve(lists.values.size() + array.value_offset(array.length()) -
                       array.value_offset(0));
  for (int64_t row = 0; row < array.length(); ++row) {
    const int64_t first = array.value_offset(row);
    const int64_t length = array.IsNull(row) ? 0 : array.value_length(row);
    lists.values.insert(lists.values.end(), values + first, values + first + length);
    for (int64_t i = 0; has_nulls && i < length; ++i) {
      if (!arrow::bit_util::GetBit(items.null_bitmap_data(), items.offset() + first + i))
        lists.values[lists.offsets.back() + i] = NAN;
    }
    lists.offsets.push_back(lists.values.size());
  }
}

template <class Lists>
bool append_if_floats(const arrow::Array& array, FloatLists& lists) {
  const auto& typed = static_cast<const Lists&>(array);
  const arrow::Type::type item = typed.value_type()->id();
  if (item == arrow::Type::FLOAT) append_lists_of<float>(typed, lists);
  if (item == arrow::Type::DOUBLE) append_lists_of<double>(typed, lists);
  return item == arrow::Type::FLOAT || item == arrow::Type::DOUBLE;
}

}  // namespace

bool append_float_lists(const arrow::Array& array, FloatLists& lists) {
  switch (array.type_id()) {
    case arrow::Type::LIST:
      return append_if_floats<arrow::ListArray>(array, lists);
    case arrow::Type::LARGE_LIST:
      return append_if_floats<arrow::LargeListArray>(array, lists);
    case arrow::Type::FIXED_SIZE_LIST:
      return append_if_floats<arrow::FixedSizeListArray>(array, lists);
    case arrow::Type::EXTENSION:
      return append_float_lists(*static_cast<const arrow::ExtensionArray&>(array).storage(), lists);
    default:
      return false;
  }
}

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
