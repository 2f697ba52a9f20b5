// Gathers rows from blocks into a batch, and deduplicates their keys.

#pragma once

#include <cstdint>
#include <span>
#include <vector>

#include "spate/base/deduplicator.h"
#include "spate/data/batch.h"
#include "spate/io/input/encode/block.h"

namespace spate::input {

struct RowPlace {
  int32_t block;
  int32_t row;
};

// Keeps scratch memory between calls, so one thread at a time may use it.
class Collator {
 public:
  // Only a batch `for_training` has uses, shows and clicks.
  Collator(RowShape shape, bool for_training, Allocator& allocator)
      : shape_(std::move(shape)),
        fields_(shape_.fields()),
        for_training_(for_training),
        allocator_(allocator) {}

  // There may be no rows.
  Batch collate(std::span<const Block> blocks, std::span<const RowPlace> rows);

 private:
  template <class T>
  std::span<T> make(Tensor& tensor, Shape shape) const {
    tensor = Tensor(allocator_, Place::host(), dtype_of<T>(), shape);
    return tensor.host<T>();
  }

  void gather_values(std::span<const Block> blocks, std::span<const RowPlace> rows,
                     BatchInputs& inputs) const;
  void gather_lists(std::span<const Block> blocks, std::span<const RowPlace> rows, Links& ids);
  void group_keys(std::span<const uint64_t> keys, std::span<int32_t> positions,
                  std::span<uint64_t> grouped);
  void name_spaces(Batch& batch) const;
  void transpose(Batch& batch);

  RowShape shape_;
  int64_t fields_;
  bool for_training_;
  Allocator& allocator_;
  Deduplicator deduplicator_;
  std::vector<uint64_t> gathered_;
  std::vector<int32_t> cursors_;
};

}  // namespace spate::input
