// Spate's growing table for a model that is not Spate's, in this process or on servers.

#pragma once

#include <memory>
#include <mutex>
#include <optional>
#include <string>

#include "spate/config/settings.h"
#include "spate/embedding/embeddings.h"
#include "spate/job/observer.h"
#include "spate/job/run/runtime.h"

namespace spate {

class TableStore;

// Thread-safe: calls take turns. The observer must outlive it.
class EmbeddingStore {
 public:
  // `settings` are of train, and a row has --dim values. With a schema, keys are of its namespaces,
  // and are admitted as training admits them; without one, all namespaces count as one.
  //
  // Stores with the same `name`, settings and servers share one table, which outlasts them. One
  // with no name has its servers to itself, and frees them when it goes.
  EmbeddingStore(const Settings& settings, const std::optional<Schema>& schema,
                 const std::string& name, Observer& observer);
  ~EmbeddingStore();

  int64_t width() const { return table_.width(); }
  int64_t rows();
  Allocator& allocator() { return runtime_->allocator(); }
  // Whether it has threads or connections, which a fork would leave behind.
  bool uses_other_threads() const {
    return !options_.servers.empty() || runtime_->pool().threads() > 1;
  }
  // Whoever holds this may keep the allocator's tensors after the store has gone.
  std::shared_ptr<const void> memory() const { return runtime_; }

  // As in Embeddings. Each push is a step; it throws Diverged, and changes nothing, if a gradient
  // is not finite.
  Tensor pull(std::span<const uint64_t> keys, std::span<const uint16_t> spaces);
  Tensor look_up(std::span<const uint64_t> keys);
  void push(KeyCounts seen, std::span<const float> gradients, int64_t pass);

  // A copy of all of it: "step", and the columns of its sections, as in "rows.weights".
  NamedTensors save();
  // Replaces all of it. Throws InputError, and changes nothing, if these are of another table.
  void restore(const NamedTensors& saved);

 private:
  std::span<const uint16_t> in_use(std::span<const uint16_t> spaces);

  const Options options_;
  const TableOptions table_;
  const bool has_spaces_;
  const std::shared_ptr<Runtime> runtime_;

  std::mutex mutex_;
  std::unique_ptr<TableStore> store_;
  int64_t steps_ = 0;
  std::vector<uint16_t> zeros_;
};

}  // namespace spate
