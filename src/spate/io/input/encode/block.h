// Some rows of a chunk, encoded: what waits in a window to be dealt into batches.

#pragma once

#include <cstdint>
#include <vector>

#include "spate/io/input/records.h"
#include "spate/tensor/tensor.h"

namespace spate::input {

// What each encoded row holds.
struct RowShape {
  std::vector<uint16_t> spaces;  // for each field, the first with its namespace
  int64_t numbers = 0;
  int64_t targets = 0;
  std::vector<int64_t> histories;                    // fields of lists, as in Schema::histories()
  std::vector<std::pair<int64_t, int64_t>> crosses;  // as in Schema

  int64_t fields() const { return std::ssize(spaces); }

  friend bool operator==(const RowShape&, const RowShape&) = default;
};

// Laid out by rows, since a batch takes rows from all over a window. A cell is one field of one
// row, and has at least one key.
struct Block {
  std::vector<int32_t> rows;  // for each, its number in the chunk
  Faults faults;              // by those numbers; a bad row has a place but no meaning

  Tensor keys;                      // uint64, cell after cell
  std::vector<int32_t> offsets;     // of each cell's keys; empty if every cell has one
  std::vector<float> key_weights;   // empty if there are no offsets
  Tensor numbers;                   // float32 [rows, numbers]
  std::vector<float> labels;        // [rows, targets]; empty if not asked for
  std::vector<float> weights;       // likewise
  std::vector<double> raw_numbers;  // [rows, numbers and then times]; only in the raw form
  std::vector<uint64_t> join_keys;  // [joins, rows]; likewise

  int64_t first_key(int64_t cell) const { return offsets.empty() ? cell : offsets[cell]; }
  bool is_bad(int32_t row) const { return faults.count() > 0 && faults.has(rows[row]); }
};

}  // namespace spate::input
