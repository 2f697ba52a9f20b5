// Takes the rows of a table on the host to a step's device, and their gradients back.
//
// While the device works on one step, the next one's keys are routed and its rows are pulled. Those
// rows that the two steps share are pulled again after the push. So the result is that of doing one
// thing at a time. If the table has other writers, any row may change, and all wait for the push.

#pragma once

#include <memory>
#include <vector>

#include "spate/base/trace.h"
#include "spate/embedding/embeddings.h"
#include "spate/nn/compute.h"
#include "spate/train/device_embeddings.h"

namespace spate {

class StagedEmbeddings final : public DeviceEmbeddings {
 public:
  // The table must outlive it.
  StagedEmbeddings(Embeddings& table, const Compute& compute, Tracer* tracer = nullptr)
      : table_(table), compute_(compute), tracer_(tracer) {}

  int64_t width() const override { return table_.width(); }
  Overlap overlap() const override { return Overlap::kPrefetch; }

  void prefetch(const BatchKeys& keys, const StepInfo& step) override;
  Tensor pull(Scope& step) override;
  void push(const Tensor& gradients, Scope& step) override;
  void commit(const StepInfo& step) override;

 private:
  struct StepKeys {
    BatchKeys keys;
    std::unique_ptr<RoutedKeys> routed;  // null in scoring
  };

  void find_stale(std::span<const uint64_t> pushed);
  void pull_stale();

  Embeddings& table_;
  Compute compute_;
  Tracer* tracer_;
  // From prefetch() until pull(), and from then until commit().
  StepKeys next_, current_;
  Tensor next_rows_, gradients_;

  // Which of the next rows pull() has to read: all, or these.
  bool all_stale_ = false;
  std::vector<int32_t> stale_;
  std::vector<uint64_t> stale_keys_;
  std::vector<uint16_t> stale_spaces_;
};

}  // namespace spate
