// A synchronous run, of one process or of ranks: it wires the seams of the training loop together.

#pragma once

#include <nlohmann/json_fwd.hpp>

#include "spate/io/model/model_writer.h"
#include "spate/job/run/run_context.h"
#include "spate/job/run/table_home.h"
#include "spate/job/sync/dense_sync.h"
#include "spate/saved/model_factory.h"

namespace spate {

class SyncRun {
 public:
  SyncRun(RunContext& run, ModelWriter& folder);

  // Before run(), at most one of these.
  void resume(const ModelReader& checkpoint);
  void follow(const ModelReader& base);

  // If a server loses updates it throws LostUpdates, and the run has to be begun anew.
  TrainResult run();

  // What outlives a run that has lost updates.
  struct Recovery {
    bool has_checkpoint = false;    // the folder's is of this run
    int64_t windows_retrained = 0;  // including those that it has to train now
    double earlier_seconds = 0;
  };
  Recovery recovery() const;
  // Before run(), and after resume() or follow().
  void make_up_for(const Recovery& recovery);

 private:
  std::stop_token stop() const { return run_.observer.stop_token(); }
  void load(const ModelReader& saved, const std::stop_token& stop);
  std::unique_ptr<Reader> open_training_rows();
  // The same rows, read ahead until the run ends. Null for null.
  Reader* buffered(std::unique_ptr<Reader> rows);

  void after_step(const Step& step, const Progress& progress);
  void after_pass(const PassResult& pass);
  void checkpoint();
  void save_best(int64_t pass);
  void make_final_pass(const TrainingOrder& order, const TrainerHooks& hooks);

  // Brings the record up to date, and returns what else a checkpoint has to hold.
  nlohmann::json take_stock();

  RunContext& run_;
  ModelWriter& folder_;
  ModelCard record_;
  std::unique_ptr<TableHome> table_;
  Replica replica_;
  DenseSync dense_;
  Trainer trainer_;
  std::vector<std::unique_ptr<Reader>> sources_;
  std::vector<std::unique_ptr<BufferedReader>> buffers_;

  TrainResult earlier_;  // as of the checkpoint that this run resumed from
  uint64_t piped_ = 0;
  std::vector<float> final_offsets_;  // as the kept pass found them

  bool has_checkpoint_ = false;
  int64_t unsaved_windows_ = 0;     // begun since that checkpoint
  std::optional<Position> window_;  // the start of the last of them
  int64_t steps_ = 0;
};

}  // namespace spate
