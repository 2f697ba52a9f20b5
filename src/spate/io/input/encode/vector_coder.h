// Normalises a vector column, such as an embedding of an item's content.
//
// Each element is centred, and all are divided by one deviation, so that distances and angles
// between the vectors keep their meaning.

#pragma once

#include <cstdint>
#include <span>
#include <string_view>
#include <vector>

#include "spate/base/function_ref.h"
#include "spate/io/input/records.h"
#include "spate/io/input/schema.h"

namespace spate::input {

// Cells as Records::read_float_lists() would give them. An item that is not a number is missing,
// and is told of.
using RefuseItem = FunctionRef<void(int64_t row, std::string_view text, Number::State state)>;
FloatLists parse_float_lists(const Cells& cells, DecimalMark mark, RefuseItem refuse);

// element = clamp((value - mean) * factor, kMostDeviations), all in floats
struct VectorCoder {
  explicit VectorCoder(std::span<const NumberScale> scales);

  // `values` has an item for each element, or none. What is missing becomes 0.
  void code(std::span<const float> values, std::span<float> elements) const;

  std::vector<float> means;
  float factor;
};

}  // namespace spate::input
