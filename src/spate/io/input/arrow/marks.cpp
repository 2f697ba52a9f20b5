#include "spate/io/input/arrow/marks.h"

#include <arrow/array.h>
#include <arrow/extension_type.h>
#include <arrow/record_batch.h>
#include <arrow/scalar.h>
#include <xxhash.h>

#include <array>
#include <bit>
#include <cmath>
#include <functional>
#include <vector>

#include "spate/base/random.h"
#include "spate/io/input/arrow/columns.h"

namespace spate::input {
namespace {

// Gives bits that tell a cell's value from any other. It refers to its array.
using CellBits = std::function<uint64_t(int64_t row)>;

constexpr uint64_t kNullBits = 0x6E756C6C'9E3779B9;

CellBits cell_bits(const arrow::Array& array);

uint64_t text_bits(std::string_view text) { return XXH3_64bits(text.data(), text.size()); }

template <class Bits>
CellBits unless_null(const arrow::Array& array, Bits bits) {
  if (array.null_count() == 0) return bits;
  return [&array, bits](int64_t i) -> uint64_t { return array.IsNull(i) ? kNullBits : bits(i); };
}

template <class T>
CellBits integer_bits(const arrow::Array& array, uint64_t factor = 1) {
  return unless_null(array, [values = array.data()->GetValues<T>(1), factor](int64_t i) {
    return static_cast<uint64_t>(static_cast<int64_t>(values[i])) * factor;
  });
}

template <class T>
CellBits float_bits(const arrow::Array& array) {
  return unless_null(array, [values = array.data()->GetValues<T>(1)](int64_t i) {
    return std::isnan(values[i]) ? kNullBits : std::bit_cast<uint64_t>(double{values[i]});
  });
}

template <class Strings>
CellBits string_bits(const arrow::Array& array) {
  return unless_null(array, [&strings = static_cast<const Strings&>(array)](int64_t i) {
    return text_bits(strings.GetView(i));
  });
}

template <class Lists>
CellBits list_bits(const arrow::Array& array) {
  const auto& lists = static_cast<const Lists&>(array);
  return unless_null(array, [&lists, item = cell_bits(*lists.values())](int64_t i) {
    uint64_t bits = 0;
    for (int64_t at = 0; at < lists.value_length(i); ++at)
      bits = hash_of(bits, item(lists.value_offset(i) + at));
    return bits;
  });
}

CellBits struct_bits(const arrow::Array& array) {
  std::vector<CellBits> fields;
  for (const auto& field : static_cast<const arrow::StructArray&>(array).fields())
    fields.push_back(cell_bits(*field));
  return unless_null(array, [fields](int64_t i) {
    uint64_t bits = 0;
    for (const CellBits& field : fields) bits = hash_of(bits, field(i));
    return bits;
  });
}

CellBits cell_bits(const arrow::Array& array) {
  using Type = arrow::Type;
  // clang-format off
  switch (array.type_id()) {
    case Type::NA: return [](int64_t /*row*/) { return kNullBits; };
    case Type::INT8: return integer_bits<int8_t>(array);
    case Type::INT16: return integer_bits<int16_t>(array);
    case Type::INT32: case Type::DATE32: case Type::TIME32: return integer_bits<int32_t>(array);
    case Type::INT64: case Type::DATE64: case Type::TIME64: case Type::DURATION:
      return integer_bits<int64_t>(array);
    case Type::UINT8: return integer_bits<uint8_t>(array);
    case Type::UINT16: case Type::HALF_FLOAT: return integer_bits<uint16_t>(array);
    case Type::UINT32: return integer_bits<uint32_t>(array);
    case Type::UINT64: return integer_bits<uint64_t>(array);
    case Type::FLOAT: return float_bits<float>(array);
    case Type::DOUBLE: return float_bits<double>(array);
    case Type::STRING: case Type::BINARY: return string_bits<arrow::BinaryArray>(array);
    case Type::LARGE_STRING: case Type::LARGE_BINARY:
      return string_bits<arrow::LargeBinaryArray>(array);
    case Type::STRING_VIEW: case Type::BINARY_VIEW:
      return string_bits<arrow::BinaryViewArray>(array);
    case Type::FIXED_SIZE_BINARY: case Type::DECIMAL128: case Type::DECIMAL256:
      return string_bits<arrow::FixedSizeBinaryArray>(array);
    case Type::LIST: case Type::MAP: return list_bits<arrow::ListArray>(array);
    case Type::LARGE_LIST: return list_bits<arrow::LargeListArray>(array);
    case Type::FIXED_SIZE_LIST: return list_bits<arrow::FixedSizeListArray>(array);
    case Type::STRUCT: return struct_bits(array);
    // clang-format on
    case Type::BOOL:
      return unless_null(
          array, [&flags = static_cast<const arrow::BooleanArray&>(array)](int64_t i) -> uint64_t {
            return flags.Value(i) ? 1 : 0;
          });
    case Type::TIMESTAMP: {
      constexpr std::array<uint64_t, 4> kNanoseconds = {1'000'000'000, 1'000'000, 1'000, 1};
      return integer_bits<int64_t>(
          array, kNanoseconds[static_cast<const arrow::TimestampType&>(*array.type()).unit()]);
    }
    case Type::DICTIONARY: {
      const auto& coded = static_cast<const arrow::DictionaryArray&>(array);
      return unless_null(array, [&coded, value = cell_bits(*coded.dictionary())](int64_t i) {
        return value(coded.GetValueIndex(i));
      });
    }
    case Type::EXTENSION:
      return cell_bits(*static_cast<const arrow::ExtensionArray&>(array).storage());
    default:
      return [&array](int64_t i) { return text_bits(array.GetScalar(i).ValueOrDie()->ToString()); };
  }
}

}  // namespace

std::vector<uint64_t> row_hashes_of(const arrow::RecordBatch& batch) {
  std::vector<uint64_t> rows(batch.num_rows());
  for (int column = 0; column < batch.num_columns(); ++column) {
    if (is_pandas_index(batch.column_name(column))) continue;
    const uint64_t seed = text_bits(batch.column_name(column));
    const auto array = arrow::MakeArray(batch.column_data(column));  // this thread's own
    const CellBits bits = cell_bits(*array);
    for (int64_t i = 0; uint64_t& row : rows) row += mix(seed + bits(i++));
  }
  for (uint64_t& row : rows) row = mix(row);
  return rows;
}

}  // namespace spate::input
