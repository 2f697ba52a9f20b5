// The rows of one step, encoded and with their keys deduplicated.

#pragma once

#include <any>
#include <cstdint>
#include <vector>

#include "spate/tensor/tensor.h"

namespace spate {

// A point in the order of batches, which is a pure function of the input, the seed and the pass.
struct Position {
  int64_t pass = 0;
  int64_t window = 0;
  int64_t batches = 0;  // used from that window

  friend auto operator<=>(const Position&, const Position&) = default;
};

// The distinct keys of a batch. They stay on the host, where the tables are.
struct BatchKeys {
  Tensor keys;    // uint64 [keys]
  Tensor spaces;  // uint16 [keys]: the namespace of each
  Tensor shows;   // float32 [keys]: how often each occurs; absent unless read for training
  Tensor clicks;  // float32 [keys]: how often in a positive row; likewise
};

// What the model reads. A cell is one field of one row, numbered row * fields + field.
struct BatchInputs {
  Tensor numbers;  // float32 [rows, numbers], normalised
  Links ids;       // for each cell, its IDs as positions in BatchKeys
  Links uses;      // the transpose: for each key, its cells in order; only for training
  std::vector<Items> histories;  // the lists that a model may attend over, a second time
  Tensor labels;   // float32 [rows * targets], as Target describes; absent if not asked for
  Tensor weights;  // float32 [rows]; absent if all are 1

  std::vector<Tensor*> tensors() {
    std::vector<Tensor*> all = {&numbers, &labels, &weights};
    const auto add = [&](auto&... links) {
      (all.insert(all.end(), {&links.index.values, &links.index.offsets, &links.weights}), ...);
    };
    add(ids, uses);
    for (Items& items : histories) add(items.keys, items.of_key, items.rows, items.of_row);
    return all;
  }
};

// It may have no rows: that is how a rank that has run out keeps in step with the others.
struct Batch {
  int64_t rows = 0;
  int64_t bad_rows = 0;  // dealt to it, and left out
  BatchKeys keys;
  BatchInputs inputs;
  // In a pass over rows that were held out by time, which are among the latest. Otherwise empty.
  std::vector<bool> latest;

  Position next;        // where to start in order to read what follows this batch
  double progress = 0;  // the share of the pass read so far; 0 if its length is unknown
  std::any origin;      // what the reader wants back with the scores, such as columns to keep
};

}  // namespace spate
