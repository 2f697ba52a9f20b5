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
  // What a batch has. Scoring needs its keys, and training their shows and clicks too. Uses are for
  // training in one piece, since a slice finds its own.
  enum class Need { kKeys, kCounts, kUses };
  static Need need_to_train(bool with_uses) { return with_uses ? Need::kUses : Need::kCounts; }

  Collator(RowShape shape, Need need, Allocator& allocator)
      : shape_(std::move(shape)), fields_(shape_.fields()), need_(need), allocator_(allocator) {}

  const RowShape& shape() const { return shape_; }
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
  void add_crosses(const Batch& batch);
  void group_keys(std::span<const uint64_t> distinct, std::span<int32_t> positions, Batch& batch);
  void count(Batch& batch);
  void transpose(Batch& batch);

  RowShape shape_;
  int64_t fields_;
  Need need_;
  Allocator& allocator_;
  Deduplicator deduplicator_;
  std::vector<uint64_t> gathered_;
  std::vector<int32_t> cursors_;
  std::vector<uint64_t> counts_;  // of each key: its clicks, above 32 bits of shows
};

}  // namespace spate::input
