// The features of one encoded row as bytes, and the way back to a Block. A catalogue stores them in
// this form: a run of its numbers, and then for each cell a count and that many keys and weights.

#pragma once

#include <cstdint>
#include <vector>

#include "spate/io/input/encode/block.h"
#include "spate/io/input/encode/collate.h"
#include "spate/io/input/groups/packer.h"

namespace spate::input {

// Nothing at all, for a shape that has no features.
void pack_features(const Block& block, int64_t row, const RowShape& shape, Packer& packer);

// A row may be put together from several parts, whose fields and numbers then follow one another.
class BlockBuilder {
 public:
  void add_key(uint64_t key);
  void add_features(Packed features);
  void add_label(float label) { block_.labels.push_back(label); }
  void add_weight(float weight) { block_.weights.push_back(weight); }

  // Of all that was added, which is then forgotten. Throws InputError unless that makes so many
  // rows of the collator's shape.
  Batch collate(int64_t rows, Collator& collator, Allocator& allocator);

 private:
  Block block_ = {.offsets = {0}};
  std::vector<uint64_t> keys_;
  std::vector<float> numbers_;
};

}  // namespace spate::input
