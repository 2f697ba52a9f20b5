// Spate's input for a model that is not Spate's, or for an exported one: raw rows in, tensors out.

#pragma once

#include <memory>
#include <optional>
#include <string>

#include "spate/config/settings.h"
#include "spate/io/input/dataset.h"
#include "spate/io/input/encode/graph_inputs.h"
#include "spate/job/observer.h"
#include "spate/job/run/runtime.h"

namespace spate {

// start() and next() are thread-safe. The observer must outlive it.
class Loader {
 public:
  // `settings` are of train. Without a stored schema, it infers one. Rows that are not `labelled`
  // come in order, with nothing that only training needs. A batch has --batch-size rows for each of
  // the `ranks` that will split it.
  Loader(const Settings& settings, const std::optional<Schema>& stored, bool labelled, int ranks,
         Observer& observer);

  const Schema& schema() const { return schema_; }
  int64_t bad_rows() const { return data_.bad_rows(); }
  // The same for two loaders that give the same batches.
  uint64_t order_digest();
  // It reads ahead, on threads that a fork would leave behind.
  static bool uses_other_threads() { return true; }
  // Whoever holds this may keep batches after the loader has gone.
  std::shared_ptr<const void> memory() const { return runtime_; }

  void start(int64_t pass) { buffered_->start({.pass = pass}); }
  // Never a batch of no rows.
  std::optional<Batch> next();

 private:
  Options options_;
  std::shared_ptr<Runtime> runtime_;
  Dataset data_;
  Schema schema_;
  TrainingOrder order_;
  std::unique_ptr<Reader> rows_;
  std::unique_ptr<BufferedReader> buffered_;
};

// Raw rows, from anything that predict reads, as the inputs of a model's exported graph.
//
// `settings` are of predict. It reads the model's schema, and none of its weights.
GraphInputs encode_rows(const std::string& model, const Settings& settings, Observer& observer);

}  // namespace spate
