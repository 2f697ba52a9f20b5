// The way from the servers of an asynchronous job to its --out. Workers may share that folder, so
// each locks it only while it writes.

#pragma once

#include <mutex>

#include "spate/io/model/model_writer.h"
#include "spate/job/run/run_context.h"
#include "spate/rpc/remote_queue.h"
#include "spate/rpc/remote_store.h"

namespace spate {

// Thread-safe. The context must outlive it.
class ModelCopier {
 public:
  // Throws InputError if --out could not take a model.
  explicit ModelCopier(RunContext& run);

  // Copies the servers' checkpoints, unless the job has finished. Returns the rows that they cover.
  // Throws FolderBusy if another worker holds the folder for longer than that.
  std::optional<int64_t> copy_checkpoint(RemoteStore& store, double most_wait_seconds);
  // Writes the finished job's model, unless another worker has. `result` lacks only the model's
  // figures.
  TrainResult publish(RemoteStore& store, const JobStatus& status, TrainResult result);
  // The same for a job that has failed, unless a model is in use.
  void salvage(RemoteStore& store, const JobStatus& status, const TrainResult& result);

 private:
  // Gives `use` the folder with the job's best model as its best snapshot, and that model's record.
  void with_best(RemoteStore& store, const JobStatus& status, TrainResult result,
                 FunctionRef<void(ModelWriter&, const ModelCard&)> use);
  void with_folder(double most_wait_seconds, FunctionRef<void(ModelWriter&)> write);
  std::optional<KeptModel> take_best(RemoteStore& store, const JobStatus& status,
                                     ModelWriter& folder, bool publishing);

  RunContext& run_;
  std::mutex mutex_;
  std::optional<ModelWriter> own_;  // with an embedded server, the job is this process's alone
};

// The job's figures, but for those of the model that it keeps and of this process.
TrainResult result_of(const JobStatus& status, int servers);

}  // namespace spate
