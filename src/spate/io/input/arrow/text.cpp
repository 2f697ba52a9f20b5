#include "spate/io/input/arrow/text.h"

#include <arrow/array.h>
#include <arrow/extension_type.h>
#include <arrow/scalar.h>
#include <arrow/util/float16.h>
#include <fmt/format.h>

#include <array>
#include <charconv>
#include <chrono>
#include <cmath>

#include "spate/base/uuid.h"
#include "spate/io/input/text/values.h"

namespace spate::input {
namespace {

using Digits = std::array<char, 48>;

template <class T>
T value_at(const arrow::Array& array, int64_t i) {
  return array.data()->GetValues<T>(1)[i];
}

template <class T>
std::string_view integer_text(const arrow::Array& array, int64_t i, Cells& cells) {
  Digits digits;
  return cells.store(
      {digits.data(), std::to_chars(digits.begin(), digits.end(), value_at<T>(array, i)).ptr});
}

// The shortest text that reads back as the same value; a whole number in full, with ".0".
template <class Float>
std::string_view float_text(Float value, Cells& cells) {
  if (std::isnan(value)) return {};
  Digits digits;
  char* end = nullptr;
  if (value == std::trunc(value) && std::abs(value) < 0x1p64F) {
    end = std::to_chars(digits.begin(), digits.end(), value, std::chars_format::fixed, 1).ptr;
  } else {
    end = std::to_chars(digits.begin(), digits.end(), value).ptr;
  }
  return cells.store({digits.data(), end});
}

std::string date_text(std::chrono::days day) {
  const std::chrono::year_month_day date{std::chrono::sys_days(day)};
  return fmt::format("{:04}-{:02}-{:02}", static_cast<int>(date.year()),
                     static_cast<unsigned>(date.month()), static_cast<unsigned>(date.day()));
}

constexpr std::array<int64_t, 4> kTicksPerSecond = {1, 1'000, 1'000'000, 1'000'000'000};

std::string clock_text(uint64_t ticks, arrow::TimeUnit::type unit) {
  const uint64_t second = ticks / kTicksPerSecond[unit];
  std::string text = fmt::format("{:02}:{:02}:{:02}", second / 3600, second / 60 % 60, second % 60);
  if (const uint64_t fraction = ticks % kTicksPerSecond[unit]; fraction != 0) {
    text += fmt::format(".{:0{}}", fraction, 3 * static_cast<int>(unit));
  }
  return text;
}

std::string timestamp_text(const arrow::Array& array, int64_t i) {
  const auto unit = static_cast<const arrow::TimestampType&>(*array.type()).unit();
  const int64_t per_day = kTicksPerSecond[unit] * 86'400;
  const auto ticks = value_at<int64_t>(array, i);
  const int64_t rest = ticks % per_day;
  return date_text(std::chrono::days(ticks / per_day - (rest < 0 ? 1 : 0))) + ' ' +
         clock_text(rest < 0 ? rest + per_day : rest, unit);
}

std::string duration_text(const arrow::Array& array, int64_t i) {
  const auto unit = static_cast<const arrow::DurationType&>(*array.type()).unit();
  const auto ticks = value_at<uint64_t>(array, i);
  return value_at<int64_t>(array, i) < 0 ? '-' + clock_text(-ticks, unit) : clock_text(ticks, unit);
}

// Spark has no type for a UUID but binary, which older writers use for text too.
std::string_view binary_text(std::string_view bytes, bool literal, Cells& cells) {
  const bool is_uuid =
      bytes.size() == kUuidBytes && !literal && (!valid_utf8(bytes) || bytes.contains('\0'));
  return is_uuid ? cells.store(uuid_text(bytes)) : bytes;
}

template <class Strings>
std::string_view string_at(const arrow::Array& array, int64_t i) {
  return static_cast<const Strings&>(array).GetView(i);
}

}  // namespace

std::string_view text_at(const arrow::Array& array, int64_t i, bool literal, Cells& cells) {
  using Type = arrow::Type;
  if (array.IsNull(i)) return {};
  // clang-format off
  switch (array.type_id()) {
    case Type::INT8: return integer_text<int8_t>(array, i, cells);
    case Type::INT16: return integer_text<int16_t>(array, i, cells);
    case Type::INT32: return integer_text<int32_t>(array, i, cells);
    case Type::INT64: return integer_text<int64_t>(array, i, cells);
    case Type::UINT8: return integer_text<uint8_t>(array, i, cells);
    case Type::UINT16: return integer_text<uint16_t>(array, i, cells);
    case Type::UINT32: return integer_text<uint32_t>(array, i, cells);
    case Type::UINT64: return integer_text<uint64_t>(array, i, cells);
    case Type::FLOAT: return float_text(value_at<float>(array, i), cells);
    case Type::DOUBLE: return float_text(value_at<double>(array, i), cells);
    case Type::TIMESTAMP: return cells.store(timestamp_text(array, i));
    // clang-format on
    case Type::HALF_FLOAT:
      return float_text(arrow::util::Float16::FromBits(value_at<uint16_t>(array, i)).ToFloat(),
                        cells);
    case Type::BOOL:
      return static_cast<const arrow::BooleanArray&>(array).Value(i) ? "true" : "false";
    case Type::DATE32:
      return cells.store(date_text(std::chrono::days(value_at<int32_t>(array, i))));
    case Type::STRING:
      return string_at<arrow::BinaryArray>(array, i);
    case Type::LARGE_STRING:
      return string_at<arrow::LargeBinaryArray>(array, i);
    case Type::STRING_VIEW:
      return string_at<arrow::BinaryViewArray>(array, i);
    case Type::BINARY:
      return binary_text(string_at<arrow::BinaryArray>(array, i), literal, cells);
    case Type::LARGE_BINARY:
      return binary_text(string_at<arrow::LargeBinaryArray>(array, i), literal, cells);
    case Type::BINARY_VIEW:
      return binary_text(string_at<arrow::BinaryViewArray>(array, i), literal, cells);
    case Type::FIXED_SIZE_BINARY: {  // not every writer marks a UUID as one
      const std::string_view bytes = string_at<arrow::FixedSizeBinaryArray>(array, i);
      return bytes.size() == kUuidBytes && !literal ? cells.store(uuid_text(bytes)) : bytes;
    }
    case Type::DURATION:
      return literal ? integer_text<int64_t>(array, i, cells)
                     : cells.store(duration_text(array, i));
    case Type::DICTIONARY: {
      const auto& coded = static_cast<const arrow::DictionaryArray&>(array);
      return text_at(*coded.dictionary(), coded.GetValueIndex(i), literal, cells);
    }
    case Type::EXTENSION:
      return text_at(*static_cast<const arrow::ExtensionArray&>(array).storage(), i, literal,
                     cells);
    default:  // decimals and times of day
      return cells.store(array.GetScalar(i).ValueOrDie()->ToString());
  }
}

}  // namespace spate::input
