// A side table as a model keeps it: each row's key, and its columns encoded as a Block's are. So it
// holds no raw ID, and joining a row is a lookup and a copy. A row takes about 20 bytes, and 8 more
// for each ID, 12 for each item of a list and 4 for each number.

#pragma once

#include <cstdint>
#include <map>
#include <memory>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "spate/io/input/records.h"
#include "spate/io/input/schema.h"
#include "spate/tensor/tensor.h"

namespace spate::input {

// It has one row more than it has keys. That last one is of empty cells, and stands for every key
// that the table lacks.
struct SideColumn {
  std::vector<uint64_t> keys;    // [rows, fields], or the rows' lists end to end
  std::vector<int32_t> offsets;  // of those lists; empty if there are none
  std::vector<float> weights;    // of their items, with the pooling in them
  std::vector<float> numbers;    // [rows, numbers], normalised
};

// Thread-safe.
class SideTable {
 public:
  using Columns = std::map<std::string, SideColumn>;  // by their names in the schema

  SideTable(std::vector<uint64_t> keys, Columns columns);

  // Of each row, as join_keys() gives them.
  const std::vector<uint64_t>& keys() const { return keys_; }
  const Columns& columns() const { return columns_; }
  // The first row that has the key, or else missing_row().
  int32_t row_of(uint64_t key) const { return slots_[slot_of(key)]; }
  int32_t missing_row() const { return static_cast<int32_t>(keys_.size()); }

 private:
  size_t slot_of(uint64_t key) const;

  std::vector<uint64_t> keys_;
  Columns columns_;
  std::vector<int32_t> slots_;  // open addressing, at most half full
};

// Throws InputError if the schema has come without it.
const SideTable& table_of(const Join& join);

// The key of each row of a chunk, from its column of that name. A row that has several is bad.
std::vector<uint64_t> join_keys(const Join& join, const Records& records, std::string_view column,
                                Faults& faults);

// The share of the good rows in which a joined column is empty, or whose key its table lacks.
double missing_share_after_join(std::span<const std::unique_ptr<Records>> sample,
                                const Schema& schema, const SchemaColumn& column);

// All of a schema's tables and any catalogue, for a model's folder. Restoring throws InputError
// unless they fit it.
NamedTensors save_side_tables(const Schema& schema, Allocator& allocator);
void restore_side_tables(const NamedTensors& saved, Schema& schema);

}  // namespace spate::input
