// A trained model with nothing that only training needs. All that scores or exports one loads it
// so.

#pragma once

#include <span>
#include <stop_token>

#include "spate/embedding/table.h"
#include "spate/io/model/model_reader.h"
#include "spate/saved/recipe.h"

namespace spate {

// Any number of threads may look up its rows, and run its network on tapes of their own.
class LoadedModel {
 public:
  // Its table is empty, and is for that part of the keys. The device and the pool must outlive it.
  LoadedModel(Recipe recipe, const NamedTensors& dense, const Compute& compute, TaskPool& pool,
              Part part = {});

  // Once, one of these. They throw InputError if the model is damaged, and Interrupted if stopped.
  void load_rows(const ModelReader& saved, const std::stop_token& stop = {});
  // It reads the whole table, and holds only the rows of these keys.
  void load_rows(const ModelReader& saved, std::span<const uint64_t> keys,
                 const std::stop_token& stop);

  // Or this, for the changes to a model that has the saved one's layers before that one. A key that
  // was evicted gets a row of zeros, which is what it would read as.
  void load_changes(const ModelReader& saved, size_t first_layer, const std::stop_token& stop);
  // Takes such changes into its table, a few at a time, so that no look-up waits long.
  void apply_changes(LoadedModel& changes);

  const Recipe& recipe() const { return recipe_; }
  Network& network() { return network_; }
  Table& table() { return table_; }

 private:
  const Recipe recipe_;
  Allocator& allocator_;
  TaskPool& pool_;
  Network network_;
  Table table_;
};

}  // namespace spate
