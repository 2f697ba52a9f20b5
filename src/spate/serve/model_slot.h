// Holds the model that a folder had when it was last looked at, and replaces it while requests go
// on.
//
// A live model's update is applied in place. Its rows first lie over the table that it shares with
// the model before it, and move into that table once no request uses that model. So no request
// waits for an update, and each sees one model.

#pragma once

#include <condition_variable>
#include <memory>
#include <mutex>
#include <optional>
#include <stop_token>
#include <string>

#include "spate/io/model/snapshot.h"
#include "spate/serve/served_model.h"

namespace spate::serving {

// Thread-safe.
class ModelSlot {
 public:
  enum class Change { kNone, kUpdated, kLoaded };

  // It is empty. `threads` is as for a Predictor.
  ModelSlot(std::string folder, int threads);

  const std::string& folder() const { return folder_; }
  // Null while it is empty. Hold it for one request, since take_up() waits until it is let go.
  std::shared_ptr<const ServedModel> current() const;

  // Throws InputError if that model is damaged, and then keeps its own.
  Change take_up(const ModelReader& saved, const std::stop_token& stop = {});

 private:
  // What tells whether a saved model is the one that is held, or an update of it. It keeps no file
  // open, which would keep that file's space from being freed.
  struct Origin {
    explicit Origin(const ModelReader& saved);
    // The first of that model's layers that a table of this one lacks, if it may be updated by
    // them.
    std::optional<size_t> first_new_layer(const Origin& later) const;

    Snapshot snapshot;
    std::string schema;
    std::optional<uint64_t> side_tables;
    std::string writer;  // of a live model
  };

  void replace(std::unique_ptr<ServedModel> model);

  const std::string folder_;
  Engine engine_;

  std::mutex changing_;  // held through take_up(); guards the next two
  std::unique_ptr<ServedModel> model_;
  std::optional<Origin> origin_;

  mutable std::mutex mutex_;  // guards the rest
  std::condition_variable let_go_;
  const ServedModel* unused_ = nullptr;
  std::shared_ptr<const ServedModel> lent_;  // `model_`; its last copy sets `unused_`
};

}  // namespace spate::serving
