// One training thread of an asynchronous worker: it wires the seams of the training loop to the
// servers.

#pragma once

#include <atomic>

#include "spate/downpour/lease.h"
#include "spate/job/reporting/run_report.h"
#include "spate/job/run/plan.h"
#include "spate/job/run/runtime.h"
#include "spate/rpc/remote_dense.h"
#include "spate/rpc/remote_table.h"

namespace spate {

// Make it on the job's thread, and then use it on one other. All that it is given must outlive it.
class TrainThread {
 public:
  // All but the first are null if the job has no such rows.
  struct Sources {
    std::unique_ptr<Reader> training, validation, stopping, held_out;
  };

  TrainThread(int thread, const Plan& plan, const Options& options, Runtime& runtime,
              Sources sources, Servers& servers, const DenseLayout& layout, DensePuller& puller,
              const std::stop_token& stop);

  // Returns once the servers have applied every step, or sooner and with nothing if `abandoned` is
  // set. `kept` is the quality of the job's best model.
  std::optional<LeaseResult> train(const Lease& window, const Quality& kept,
                                   const std::atomic<bool>& abandoned);
  // With the weights that the servers have now.
  LeaseResult validate();
  // Has the report keep the model that was just validated.
  void show_to(RunReport& report, const Quality& quality);

  // These may be called from any thread.
  int64_t rows() const { return rows_; }
  int64_t steps() const { return steps_; }
  double seconds_waited() const { return training_->seconds_waited(); }

 private:
  const int thread_;
  const Plan& plan_;
  Servers& servers_;
  const DenseLayout& layout_;
  DensePuller& puller_;
  std::atomic<int64_t> rows_ = 0;
  std::atomic<int64_t> steps_ = 0;

  Sender sender_;
  RemoteTable table_;
  RemoteDenseSink sink_;
  Network network_;
  RankGroup group_;
  Stepper stepper_;
  AsyncUpdate update_;
  SerialExecutor pushes_;  // after all that its tasks use
  Sources sources_;
  std::unique_ptr<BufferedReader> training_, validation_, stopping_, held_out_;
  BufferedReader* leased_ = nullptr;  // that of the window in hand
};

}  // namespace spate
