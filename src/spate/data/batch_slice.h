// Cuts some rows out of a batch on the host, as a batch of their own for one thread to work on.

#pragma once

#include <cstdint>
#include <span>
#include <vector>

#include "spate/data/batch.h"

namespace spate {

// It lists a key once for each field that has it, field by field, and its inputs have `by_field`
// in place of `uses`.
struct BatchSlice {
  Batch batch;  // with no keys of its own
  Tensor keys;  // int32: the position of each among the whole batch's
  Tensor rows;  // float32 [keys, width]: their rows of the table

  // Has layers read the pooled vectors, as in a whole batch, and not work from the keys' rows. See
  // nn/by_key.h.
  void disable_by_key() { batch.inputs.by_field.of_row = {}; }
};

// Keeps scratch memory between calls, so one thread at a time may use it.
class BatchSlicer {
 public:
  // `histories` are the fields of the batch's histories.
  BatchSlicer(int64_t fields, std::vector<int64_t> histories, Allocator& allocator)
      : fields_(fields), histories_(std::move(histories)), allocator_(allocator) {}

  // `rows` has a row for each of the batch's keys. Only a slice `for_training` has transposes. It
  // must not part a group or a block.
  BatchSlice cut(const Batch& batch, const Tensor& rows, int64_t begin, int64_t end,
                 bool for_training);

 private:
  template <class T>
  std::span<T> make(Tensor& tensor, Shape shape) const {
    tensor = Tensor(allocator_, Place::host(), dtype_of<T>(), shape);
    return tensor.host<T>();
  }

  void link(const Links& ids, int64_t begin, BatchSlice& slice);
  void transpose(BatchSlice& slice);

  int64_t fields_;
  std::vector<int64_t> histories_;
  Allocator& allocator_;
  std::vector<int32_t> places_;  // of each of the batch's keys in the slice, in its latest field
  std::vector<int32_t> given_;   // the slice's IDs, as positions among those
  std::vector<int32_t> cursors_;
};

// Where to cut a batch into about that many slices, from 0 to its rows. None is empty.
std::vector<int64_t> slice_bounds(const Batch& batch, int64_t slices);

// BatchInputs::places, for groups of these sizes.
Tensor places_in(std::span<const int32_t> groups, Allocator& allocator);

// The items of one field of lists, in a batch that has that many keys.
Items items_of(const Batch& batch, int64_t fields, int64_t field, int64_t keys, bool for_training,
               Allocator& allocator);

}  // namespace spate
