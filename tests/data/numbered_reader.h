// A source whose every byte follows from the batch's number, so a test can tell any mix-up.

#pragma once

#include <atomic>
#include <functional>
#include <vector>

#include "spate/base/random.h"
#include "spate/data/reader.h"

namespace spate {

class NumberedReader final : public Reader {
 public:
  static constexpr int64_t kRows = 64;

  NumberedReader(Allocator& allocator, int64_t rows) : allocator_(allocator), rows_(rows) {}

  void start(Position from) override { at_ = from; }

  std::optional<Batch> next() override {
    ++reads;
    if (at_.batches * kRows >= rows_) return std::nullopt;
    Batch batch = make(at_);
    if (on_batch) on_batch(batch);
    ++at_.batches;
    return batch;
  }

  // It has every input, and names each by hand so as to notice one that tensors() leaves out.
  Batch make(Position at) const {
    Batch batch{.rows = std::min(kRows, rows_ - at.batches * kRows), .next = at};
    ++batch.next.batches;
    Random random(hash_of(at.pass, at.batches));
    for (Tensor* input : inputs_of(batch)) {
      *input = Tensor(allocator_, Place::host(), DType::kInt32, {batch.rows, 2});
      for (int32_t& value : input->host<int32_t>()) value = static_cast<int32_t>(random.next());
    }
    batch.keys.keys = Tensor::of(allocator_, std::vector{random.next()});
    return batch;
  }

  static std::vector<Tensor*> inputs_of(Batch& batch) {
    Links& ids = batch.inputs.ids;
    Links& uses = batch.inputs.uses;
    return {&batch.inputs.numbers, &batch.inputs.labels, &batch.inputs.weights,
            &ids.index.values,     &ids.index.offsets,   &ids.weights,
            &uses.index.values,    &uses.index.offsets,  &uses.weights};
  }

  std::function<void(Batch&)> on_batch;  // may change it, be slow, or throw
  std::atomic<int> reads = 0;

 private:
  Allocator& allocator_;
  int64_t rows_;
  Position at_;
};

}  // namespace spate
