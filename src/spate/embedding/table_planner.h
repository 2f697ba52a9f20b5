// The host's side of a table whose rows learn on a device.
//
// Only a row's weights and its accumulator depend on gradients. Admission, counts, dropout and
// eviction depend on the input alone, so the host does those before the step, and never has to see
// a gradient. To it, a slot is bytes to store.
//
// The plan has 8 bytes for each key: its slot, whether it is read, whether it learns, and how long
// it was idle. New rows get their first values on the host. A slot costs the host 16 bytes.

#pragma once

#include <array>
#include <cstdint>
#include <span>
#include <vector>

#include "spate/base/part.h"
#include "spate/embedding/row.h"
#include "spate/embedding/slot_map.h"
#include "spate/embedding/table.h"
#include "spate/kernels/portable/table_rows.h"

namespace spate {

// From its making until finish(), nothing else may read or change the table's rows.
class Table::Planner {
 public:
  // Rows that are going to the device, as kernel::MoveRows takes them.
  struct Arrivals {
    std::span<int32_t> slots;
    std::span<float> values;
  };

  Planner(Table& table, int64_t slots);

  SlotMap& slots() { return slots_; }

  // Does to the table what a push would, but for learning. It fills in a kernel::RowPlan for each
  // key and, if the table has counts, those that a pull would read. Returns how the rows learn.
  //
  // reserve_slots(count) is called once, with the number of rows that the device lacks. It has to
  // leave that many slots free, and return memory for the rows.
  kernel::RowRule plan(const KeyCounts& seen, int64_t step, std::span<int32_t> plan,
                       std::span<float> counts, FunctionRef<Arrivals(int64_t)> reserve_slots);

  // Takes what the spilled slots held. It frees those that no step has wanted since.
  void write_back(const Spill& spill, std::span<const float> values);
  // Once every row has been written back.
  void finish();

 private:
  struct Miss {
    size_t position;
    Row row;
  };
  // What one shard finds in a step. Neighbours share no cache line.
  struct alignas(64) ShardPlan {
    std::vector<Miss> misses;
    size_t first_arrival = 0;
    std::vector<int32_t> evicted_slots;
  };

  kernel::RowPlan plan_row(const Push& push, size_t position, Row row, bool is_new) const;
  void send(const ShardPlan& part, const Arrivals& arrivals, std::span<int32_t> plan);

  Table& table_;
  const TableOptions& options_;
  SlotMap slots_;
  std::array<ShardPlan, kKeyGroups> shard_plans_;
};

}  // namespace spate
