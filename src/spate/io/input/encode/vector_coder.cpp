#include "spate/io/input/encode/vector_coder.h"

#include <algorithm>
#include <cmath>

#include "spate/io/input/encode/number_coder.h"

namespace spate::input {

FloatLists parse_float_lists(const Cells& cells, DecimalMark mark, RefuseItem refuse) {
  FloatLists lists;
  lists.values.reserve(cells.values.size());
  for (int64_t row = 0; row < cells.rows(); ++row) {
    for (const std::string_view item : cells.of(row)) {
      const Number number = parse_number(trim(item), mark);
      if (number.state > Number::State::kMissing) refuse(row, trim(item), number.state);
      lists.values.push_back(
          number.state == Number::State::kValue ? static_cast<float>(number.value) : NAN);
    }
    lists.offsets.push_back(lists.values.size());
  }
  return lists;
}

VectorCoder::VectorCoder(std::span<const NumberScale> scales)
    : factor(static_cast<float>(1 / scales.front().deviation)) {
  for (const NumberScale& scale : scales) means.push_back(static_cast<float>(scale.mean));
}

void VectorCoder::code(std::span<const float> values, std::span<float> elements) const {
  constexpr auto kMost = static_cast<float>(kMostDeviations);
  if (values.empty()) std::ranges::fill(elements, 0.0F);
  const float scale = factor;
  for (size_t i = 0; i < values.size(); ++i) {
    const float deviations = (values[i] - means[i]) * scale;
    const float clamped = std::min(std::max(deviations, -kMost), kMost);
    elements[i] = std::isnan(clamped) ? 0 : clamped;
  }
}

}  // namespace spate::input
