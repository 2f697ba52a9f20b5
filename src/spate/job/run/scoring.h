// A finished model on a device, ready to score rows.

#pragma once

#include <memory>
#include <string>

#include "spate/assess/row_sample.h"
#include "spate/job/run/dataset.h"
#include "spate/job/run/table_home.h"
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
  const ModelCard& model() const { return model_; }
  const Schema& schema() const { return model_.schema; }
  Runtime& runtime() { return runtime_; }
  Embeddings& table() { return table_->rows(); }

  // `readers` are the ranks that share the rows.
  Dataset open(Communicator& readers);

  // Once. `through` is table(), or something that reads from it.
  void run(Reader& source, Stepper::OnStep on_step, Embeddings& through);
  void run(Reader& source, Stepper::OnStep on_step) { run(source, on_step, table()); }
  // After run(), and on every rank: tells of each column that was far from what it is in training.
  void notice_drift();

 private:
  Observer& observer_;
  ModelReader saved_;
  ModelCard model_;
  Options options_;
  Runtime runtime_;
  std::unique_ptr<TableHome> table_;
  RowSample sample_;  // of the rows that were scored
};

}  // namespace spate
