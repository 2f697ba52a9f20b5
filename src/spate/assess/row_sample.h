// A uniform sample of labelled rows, kept encoded, from which batches can be made again.

#pragma once

#include <cstdint>
#include <vector>

#include "spate/assess/features.h"
#include "spate/data/batch.h"

namespace spate {

// Which rows it keeps, and their order, depend only on their places in the input.
class RowSample {
 public:
  // It keeps fewer than `most_rows` if they are very wide. The allocator must outlive it.
  RowSample(const Schema& schema, int64_t most_rows, Allocator& allocator);

  // `batch` is on the host.
  void add(const Batch& batch);
  // After the last add(). The rows are then in a random order, so the first few are a sample too.
  void finish();

  int64_t size() const { return std::ssize(rows_); }

  // The rows from `first` to `end`. With `shuffled`, each takes that column from the next row of
  // the sample, which is a random one.
  Batch batch(int64_t first, int64_t end, const Feature* shuffled = nullptr) const;

 private:
  struct Row {
    uint64_t lot = 0;  // the rows that drew the lowest stay
    std::vector<uint64_t> keys;
    std::vector<int32_t> starts;  // of each field's keys, and their end; empty if each has one
    std::vector<float> key_weights;
    std::vector<float> numbers;
    std::vector<float> labels;
    float weight = 1;
  };

  void copy_row(const Batch& batch, int64_t from, Row& to) const;

  Allocator& allocator_;
  int64_t fields_;
  int64_t numbers_;
  int64_t targets_;
  std::vector<int64_t> histories_;
  std::vector<Cross> crosses_;
  int64_t most_rows_;

  int64_t seen_ = 0;
  std::vector<Row> rows_;
  std::vector<std::pair<uint64_t, size_t>> heap_;  // each row's lot and place; the highest on top
  bool has_lists_ = false;
};

}  // namespace spate
