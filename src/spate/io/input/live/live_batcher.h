// Makes batches of the rows that a feed has just given, however few they are.

#pragma once

#include <optional>
#include <span>
#include <string>
#include <vector>

#include "spate/base/object_pool.h"
#include "spate/io/input/encode/clamps.h"
#include "spate/io/input/encode/collate.h"
#include "spate/io/input/encode/encoder.h"
#include "spate/io/input/read/notices.h"

namespace spate::input {

// One thread at a time may use it. The allocator and the pool must outlive it.
class LiveBatcher {
 public:
  struct Arrivals {
    std::vector<Batch> batches;  // in order, and of about one size
    int64_t bad_rows = 0;
    std::string first_fault;  // where it is, and what
  };

  LiveBatcher(const Schema& schema, const Reading& reading, int64_t batch_size, Collator::Need need,
              Allocator& allocator, TaskPool& pool);

  // The rows of a chunk that lacks a column are bad. Many such in a row are no stray file but a
  // change in the stream, and it throws InputError so that they are not lost.
  Arrivals batches_of(std::span<const Chunk> chunks);

 private:
  void count_unfit(int64_t rows, const std::string& cause);
  void clamp(std::span<Block> blocks);

  Encoder encoder_;
  const std::vector<Target> targets_;
  const Notify notify_;
  const Inspect inspect_;
  const int64_t batch_size_;
  TaskPool& pool_;
  ObjectPool<Collator> collators_;
  int64_t rows_ = 0;
  int64_t unfit_rows_ = 0;  // in a row

  bool needs_clamps_;
  std::vector<Block> sample_;  // the labels and weights of the first rows, until there are enough
  std::optional<Clamps> clamps_;
};

}  // namespace spate::input
