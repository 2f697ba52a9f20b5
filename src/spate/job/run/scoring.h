// A finished model on a device, ready to score rows.

#pragma once

#include <string>

#include "spate/allreduce/sharded_embeddings.h"
#include "spate/assess/row_sample.h"
#include "spate/job/run/open.h"
#include "spate/saved/loaded_model.h"
#include "spate/saved/model_card.h"

namespace spate {

// The part of a rank that only holds some of the table.
class NoRows final : public Reader {
 public:
  void start(Position /*from*/) override {}
  std::optional<Batch> next() override { return std::nullopt; }
};

// Among ranks, each makes one and calls run(). It loads no weights until then.
class Scoring {
 public:
  Scoring(const std::string& folder, const Settings& settings, Observer& observer,
          Communicator& ranks);

  const Options& options() const { return options_; }
  const ModelReader& saved() const { return saved_; }
  const ModelCard& card() const { return card_; }
  const Schema& schema() const { return card_.schema; }
  Runtime& runtime() { return runtime_; }
  // After run().
  Embeddings& table() { return table_->rows(); }

  // `readers` are the ranks that share the rows.
  Dataset open(Communicator& readers);

  // Once. See Stepper::show_inputs().
  void run(Reader& source, Stepper::OnStep on_step, bool show_inputs = false);
  // After run(), and on every rank: tells of each column that was far from what it is in training.
  void notice_drift();

 private:
  Observer& observer_;
  ModelReader saved_;
  ModelCard card_;
  Options options_;
  Runtime runtime_;
  std::optional<LoadedModel> model_;  // with this rank's part of the table
  std::optional<WholeTable> table_;
  RowSample sample_;  // of the rows that were scored
};

}  // namespace spate
