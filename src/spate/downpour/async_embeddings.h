// A training thread's view of a table that is far away: the next batch's rows are fetched during
// this step, and a push returns before it has been applied. So a pull may miss recent pushes.

#pragma once

#include <functional>
#include <optional>

#include "spate/base/trace.h"
#include "spate/downpour/serial_executor.h"
#include "spate/nn/compute.h"
#include "spate/train/device_embeddings.h"

namespace spate {

// For one thread. `remote` must allow a pull beside a push. All that it is given must outlive it,
// and `remote` must outlive `pushes`.
class AsyncEmbeddings final : public DeviceEmbeddings {
 public:
  // In training, the keys of the batch after the one in hand, if there is one.
  using LookAhead = std::function<std::optional<BatchKeys>()>;

  AsyncEmbeddings(Embeddings& remote, SerialExecutor& pushes, LookAhead look_ahead,
                  const Compute& compute, Tracer* tracer = nullptr)
      : remote_(remote),
        pushes_(pushes),
        look_ahead_(std::move(look_ahead)),
        compute_(compute),
        tracer_(tracer) {}

  int64_t width() const override { return remote_.width(); }
  Overlap overlap() const override { return Overlap::kNone; }

  void prefetch(const BatchKeys& keys, const StepInfo& step) override;
  Tensor pull(Scope& step) override;
  void push(const Tensor& gradients, Scope& step) override;
  void commit(const StepInfo& step) override;

 private:
  Tensor fetch(const BatchKeys& keys);

  Embeddings& remote_;
  SerialExecutor& pushes_;
  LookAhead look_ahead_;
  Compute compute_;
  Tracer* tracer_;

  Use use_ = Use::kTraining;
  BatchKeys keys_;
  Tensor gradients_;
  std::optional<BatchKeys> following_;
  SparseRows early_;  // of the keys that followed the last pull's
  SerialExecutor fetches_{1};
};

}  // namespace spate
