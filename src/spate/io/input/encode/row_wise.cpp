#include "spate/io/input/encode/row_wise.h"

#include <string>

#include "spate/io/input/encode/keys.h"
#include "spate/io/input/text/spelling.h"

namespace spate::input {

// Most IDs are a few bytes, whose hash takes less time than a call.
[[gnu::flatten]] bool encode_row_wise(const CsvSplitter& text, const SimpleColumns& columns,
                                      DecimalMark decimal, const RowShape& shape, Block& block) {
  uint64_t* keys = block.keys.host<uint64_t>().data();
  float* numbers = block.numbers.host<float>().data();
  std::string scratch;
  for (const int32_t row : block.rows) {
    const CsvSplitter::Row cells = text.row(row);
    for (const auto& [column, first_field, number, coder] : columns.numbers) {
      const CodedNumber coded = coder->code(cells[column], decimal);
      if (coded.state > Number::State::kMissing) return false;
      numbers[number] = coded.value;
      if (coder->keys() > 0) keys[first_field] = coded.keys[0];
      if (coder->keys() > 1) keys[first_field + 1] = coded.keys[1];
    }
    for (const auto& [column, field, seed, spelling] : columns.ids)
      keys[field] = key_of(spell_id(cells[column], spelling, scratch), seed);
    keys += shape.fields();
    numbers += shape.numbers;
  }
  return true;
}

}  // namespace spate::input
