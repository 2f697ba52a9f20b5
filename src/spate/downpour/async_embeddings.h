// A training thread's view of a table that is far away: the next batch's rows are fetched during
// this step, and a push returns before it has been applied. So a pull may miss recent pushes.

#pragma once

#include <optional>
#include <vector>

#include "spate/data/batch.h"
#include "spate/downpour/serial_executor.h"
#include "spate/embedding/embeddings.h"

namespace spate {

// For one thread. `remote` must allow a pull beside a push. All that it is given must outlive it,
// and `remote` must outlive `pushes`.
class AsyncEmbeddings final : public Embeddings {
 public:
  AsyncEmbeddings(Embeddings& remote, SerialExecutor& pushes, Allocator& allocator)
      : remote_(remote), pushes_(pushes), allocator_(allocator) {}

  // Says which keys the pull after the next will ask for.
  void expect(std::optional<BatchKeys> keys) { expected_ = std::move(keys); }

  int64_t width() const override { return remote_.width(); }
  bool has_other_writers() const override { return true; }

  void pull(std::span<const uint64_t> keys, std::span<const uint16_t> spaces,
            std::span<float> rows) override;
  void look_up(std::span<const uint64_t> keys, std::span<float> rows) override;
  Changed push(const KeyCounts& seen, std::span<const float> gradients, int64_t step) override;

 private:
  Embeddings& remote_;
  SerialExecutor& pushes_;
  Allocator& allocator_;

  std::optional<BatchKeys> expected_;
  SparseRows fetched_;
  SerialExecutor fetches_{1};
};

}  // namespace spate
