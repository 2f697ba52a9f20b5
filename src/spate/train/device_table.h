// Trains a table's rows on the device, in a slab that holds as many of them as fit.
//
// For each step the host sends a plan, and the rows that the slab lacks. It waits for nothing, so
// it can run ahead. Every update happens on the device, so the result depends neither on the size
// of the slab, nor on timing, nor on when the rows are flushed.
//
// When the slab is nearly full, its stalest rows are copied to the host some steps before their
// slots are wanted. A row that is used again meanwhile stays. Before a checkpoint, at the end of a
// pass and when the slab grows, all rows are written back and the slab starts empty. So slots are
// never saved.
//
// A trace has the counters `rows on the device` and `rows sent to the device`.

#pragma once

#include <optional>

#include "spate/base/trace.h"
#include "spate/embedding/table_planner.h"
#include "spate/nn/compute.h"
#include "spate/train/device_embeddings.h"

namespace spate {

// It is only for training. From a prefetch() until flush(), nothing else may use the table.
class DeviceTable final : public DeviceEmbeddings {
 public:
  // `table` has a local_table(), and must outlive it. The slab grows on demand up to `most_bytes`,
  // but leaves some of the device's memory free. It always holds one step's rows.
  DeviceTable(Embeddings& table, const Compute& compute, size_t most_bytes,
              Tracer* tracer = nullptr);
  ~DeviceTable() override;

  int64_t width() const override { return table_.width(); }
  Overlap overlap() const override { return Overlap::kWholeSteps; }

  void prefetch(const BatchKeys& keys, const StepInfo& step) override;
  Tensor pull(Scope& step) override;
  void push(const Tensor& gradients, Scope& step) override;
  void commit(const StepInfo& /*step*/) override {}
  void flush() override;

 private:
  // What the host has made for the coming step, in pinned memory.
  struct Planned {
    Tensor plan, counts, slots, arrivals;
  };
  struct PendingSpill {
    explicit PendingSpill(Spill chosen) : spill(std::move(chosen)) {}

    Spill spill;
    Scope memory;  // that the device's work uses
    Tensor values;
    EventPtr arrived;
  };

  int64_t slots() const { return slab_.rows(); }
  size_t slot_bytes() const { return (learnt_width_ + 1) * sizeof(float); }
  int64_t most_slots() const;
  int64_t largest_spill() const;
  Tensor pinned(DType type, Shape shape) const;
  void prepare_slab(int64_t keys);
  Table::Planner::Arrivals reserve_slots(int64_t rows);
  void spill_stalest(int64_t rows);
  void begin_spill(Spill spill);
  void end_spill();

  Embeddings& table_;
  Compute compute_;
  Tracer* tracer_;
  int64_t learnt_width_;
  size_t most_bytes_;

  Tensor slab_;
  bool is_full_size_ = false;
  std::optional<Table::Planner> planner_;  // until the flush
  std::optional<PendingSpill> pending_;
  Planned planned_;
  Tensor plan_;  // on the device, from pull() until push()
  kernel::RowRule rule_;
};

}  // namespace spate
