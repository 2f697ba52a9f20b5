// The rows of one step, encoded and with their keys deduplicated.

#pragma once

#include <algorithm>
#include <cstdint>
#include <memory>
#include <vector>

#include "spate/tensor/tensor.h"

namespace arrow {
class RecordBatch;
}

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
  Tensor keys;           // uint64 [keys]
  Tensor spaces;         // uint16 [keys]: the namespace of each
  Tensor shows;          // float32 [keys]: how often each occurs; absent unless read for training
  Tensor clicks;         // float32 [keys]: how often in a positive row; likewise
  bool grouped = false;  // they are in the order of key_group()
};

// What the model reads. A cell is one field of one row, numbered row * fields + field.
struct BatchInputs {
  Tensor numbers;  // float32 [rows, numbers], normalised
  Links ids;       // for each cell, its IDs as positions in BatchKeys
  Links uses;      // the transpose: for each key, its cells in order; only for training
  std::vector<Items> histories;  // the lists that a model may attend over, a second time
  Tensor labels;     // float32 [rows * targets], as Target describes; absent if not asked for
  Tensor weights;    // float32 [rows]; absent if all are 1
  ByField by_field;  // only in a BatchSlice
  Tensor crosses;    // int32 [rows * crosses]: the position in BatchKeys of each crossed ID
  Tensor all_rows;   // only in a BatchSlice with crosses: the table's rows at those positions

  // int32 [grouped rows, 3]: how many rows of its group come before each, how many after, and the
  // group's number. Of a recommender's rows, only the events are grouped.
  Tensor places;
  // These two are for training a recommender, whose weights are those of what each event predicts.
  Tensor twins;        // int32 [rows]: which of its block's negatives is an event's item, or -1
  Tensor corrections;  // float32 [rows]: of a negative, -log of its chance of being drawn

  std::vector<Tensor*> tensors() {
    std::vector<Tensor*> all = {&numbers, &labels, &weights};
    const auto add = [&](auto&... links) {
      (all.insert(all.end(), {&links.index.values, &links.index.offsets, &links.weights}), ...);
    };
    add(ids, uses);
    for (Items& items : histories) add(items.keys, items.of_key, items.rows, items.of_row);
    // A pipe's checkpoint has a hash of this list, which a tensor that is absent would change.
    for (Tensor* other : {&crosses, &places, &twins, &corrections}) {
      if (*other) all.push_back(other);
    }
    return all;
  }
};

// Ties the scores of a batch back to the rows of the input. It is filled in for rows to score, and
// for labelled rows with columns to pass through.
struct Origin {
  // One for each input row, in order. The batch has a row for each that is false, so maybe none.
  std::vector<bool> skipped;
  // A row for each input row; null if there are no such columns. Text is as in the file, and in
  // rows to score Parquet's types are kept. Every batch of a reader has the same Arrow schema.
  std::shared_ptr<arrow::RecordBatch> passthrough;
};

// It may have no rows: that is how a rank that has run out keeps in step with the others.
struct Batch {
  int64_t rows = 0;
  int64_t bad_rows = 0;  // dealt to it, and left out
  BatchKeys keys;
  BatchInputs inputs;
  // In a pass over rows that were held out by time, which are among the latest. Otherwise empty.
  std::vector<bool> latest;
  std::vector<int32_t> groups;     // the rows of each, if rows are ranked or are users' events
  std::vector<EventBlock> blocks;  // only of a recommender

  Position next;          // where to start in order to read what follows this batch
  double progress = 0;    // the share of the pass read so far; 0 if its length is unknown
  uint64_t checksum = 0;  // of a pipe, as far as the end of this batch; otherwise 0
  Origin origin;

  // How many of the first `end` rows are the input's own, and not a recommender's items.
  int64_t examples(int64_t end = INT64_MAX) const {
    if (blocks.empty()) return std::min(rows, end);
    int64_t events = 0;
    for (const EventBlock& block : blocks) {
      events += std::clamp<int64_t>(end, 0, block.events);
      end -= block.events + block.items;
    }
    return events;
  }
};

}  // namespace spate
