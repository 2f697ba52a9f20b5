// A finished model, whole in this process's memory and with nothing that only training needs: what
// is exported, and what a Predictor scores with.

#pragma once

#include <memory>
#include <stop_token>
#include <string>

#include "spate/embedding/table.h"
#include "spate/kernels/backend.h"
#include "spate/models/network.h"
#include "spate/saved/model_card.h"

namespace spate {

// Any number of threads may look up its rows, and run its network on tapes of their own.
class LoadedModel {
 public:
  // The pool must outlive it. Throws InputError if the model is damaged, and Interrupted if
  // stopped.
  LoadedModel(const ModelReader& saved, const std::string& folder, TaskPool& pool,
              const std::stop_token& stop = {});

  const ModelCard& card() const { return card_; }
  const Schema& schema() const { return card_.schema; }
  float logit_offset() const { return logit_offset_; }

  Backend& backend() { return *backend_; }
  Network& network() { return network_; }
  Table& table() { return table_; }

 private:
  const ModelCard card_;
  const Options options_;
  const float logit_offset_;
  std::unique_ptr<Backend> backend_;
  Allocator allocator_;
  std::unique_ptr<Stream> stream_;
  std::unique_ptr<Kernels> kernels_;
  Network network_;
  Table table_;
};

}  // namespace spate
