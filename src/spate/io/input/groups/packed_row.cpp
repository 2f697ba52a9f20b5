#include "spate/io/input/groups/packed_row.h"

#include <algorithm>
#include <utility>

namespace spate::input {

void pack_features(const Block& block, int64_t row, const RowShape& shape, Packer& packer) {
  const int64_t fields = shape.fields();
  if (fields + shape.numbers == 0) return;
  packer.put_run(block.numbers.host<const float>().subspan(row * shape.numbers, shape.numbers));
  const auto keys = block.keys.host<const uint64_t>();
  for (int64_t cell = row * fields; cell < (row + 1) * fields; ++cell) {
    const int64_t end = block.first_key(cell + 1);
    packer.put(static_cast<uint32_t>(end - block.first_key(cell)));
    for (int64_t i = block.first_key(cell); i < end; ++i)
      packer.put(keys[i], block.key_weights.empty() ? 1.0F : block.key_weights[i]);
  }
}

void BlockBuilder::add_key(uint64_t key) {
  keys_.push_back(key);
  block_.key_weights.push_back(1);
  block_.offsets.push_back(static_cast<int32_t>(keys_.size()));
}

void BlockBuilder::add_features(Packed features) {
  if (features.empty()) return;
  Unpacker row(features);
  row.get_run(numbers_);
  while (!row.done()) {
    for (auto left = row.get<uint32_t>(); left > 0; --left) {
      keys_.push_back(row.get<uint64_t>());
      block_.key_weights.push_back(row.get<float>());
    }
    block_.offsets.push_back(static_cast<int32_t>(keys_.size()));
  }
}

Batch BlockBuilder::collate(int64_t rows, Collator& collator, Allocator& allocator) {
  Block block = std::exchange(block_, {.offsets = {0}});
  block.keys = Tensor::of(allocator, std::exchange(keys_, {}));
  block.numbers = Tensor::of(allocator, std::exchange(numbers_, {}));
  const int64_t cells = rows * collator.shape().fields();
  if (std::ssize(block.offsets) != cells + 1 ||
      block.numbers.size() != rows * collator.shape().numbers ||
      std::ranges::adjacent_find(block.offsets, std::greater_equal()) != block.offsets.end())
    throw InputError("the stored features of a row do not fit the schema.");
  if (block.keys.size() == cells &&
      std::ranges::all_of(block.key_weights, [](float weight) { return weight == 1; })) {
    block.offsets.clear();
    block.key_weights.clear();
  }
  std::vector<RowPlace> places(rows);
  for (int32_t row = 0; RowPlace& place : places) place = {0, row++};
  return collator.collate({&block, 1}, places);
}

}  // namespace spate::input
