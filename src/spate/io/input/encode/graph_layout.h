// Where each column goes among the inputs of an exported graph.
//
// The graph is given the keys that come from text, and makes those that come from numbers itself:
// of buckets, weekdays and hours. It holds the side tables, and is given a key for each.

#pragma once

#include <cstdint>
#include <span>
#include <string>
#include <vector>

#include "spate/io/input/encode/block.h"
#include "spate/io/input/encode/graph_inputs.h"
#include "spate/io/input/schema.h"

namespace spate::input {

// It points into the schema.
struct GraphLayout {
  explicit GraphLayout(const Schema& schema);

  struct Field {
    int64_t index = 0;  // among the model's
    std::string space;
    uint64_t seed = 0;
  };

  // One cell of `keys` in each row. That of join j comes after those of the columns, and has the
  // index `fields` + j.
  struct Cell {
    const SchemaColumn* column;
    Field field;
  };

  // One column of `numbers`.
  struct Value {
    const SchemaColumn* column;
    size_t item = 0;            // in a list of numbers
    std::vector<Field> fields;  // its bucket, if it has one; or its weekday and any hour
    int64_t index = 0;          // among the model's numbers
  };

  // A column of a side table.
  struct Joined {
    const SchemaColumn* column;
    std::vector<Field> fields;
    int64_t first_number = 0;
  };

  std::vector<Cell> cells;
  std::vector<Value> numbers;
  std::vector<Value> times;  // they follow the numbers, as seconds since 1970
  std::span<const Join> joins;
  std::vector<Joined> joined;
  bool weighted = false;

  std::vector<Cross> crosses;
  int64_t fields = 0;
  int64_t numbers_per_row() const { return std::ssize(numbers) + std::ssize(times); }

  // From a block of Encoder::Form::kRaw that has no bad row. Throws InputError if it has weights
  // that the graph cannot take. Its rows follow any that are in `inputs`.
  GraphInputs inputs_of(const Block& block, GraphInputs inputs = {}) const;
};

}  // namespace spate::input
