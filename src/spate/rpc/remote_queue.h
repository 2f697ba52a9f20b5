// The first server's queue of work, as a worker sees it. Thread-safe, once it has joined.

#pragma once

#include <atomic>
#include <mutex>
#include <vector>

#include "spate/downpour/lease.h"
#include "spate/rpc/servers.h"

namespace spate {

class RemoteQueue {
 public:
  struct Held {
    int thread = 0;
    Lease lease;
  };

  // Joins the job that the servers hold, or starts one. Throws InputError, with the difference, if
  // they hold another that has not finished. With `replace`, any job whose workers are gone is
  // dropped.
  RemoteQueue(Servers& servers, Terms terms, const QueueOptions& options, bool replace);

  // The job's, which is the first worker's.
  double lease_seconds() const { return lease_seconds_; }
  // As of the latest answer.
  JobStatus job_status() const;
  // The passes that have been seen to end since the last call.
  std::vector<PassResult> take_ended_passes();

  Lease take(int thread);
  // Returns those that are no longer wanted. It tries once, and a failure changes nothing.
  std::vector<Held> renew(const std::vector<Held>& leases);
  void finish(const Lease& lease, const LeaseResult& report);
  // Gives back this worker's leases. Returns whether it was the last; it tries once.
  bool leave();

 private:
  void join();
  bool is_being_set_up() const { return job_status().phase == JobStatus::Phase::kSetUp; }
  void hear(const JobStatus& job_status);
  void hear_of_windows(int64_t trained);
  int64_t windows_trained() const;

  Servers& servers_;
  const Terms terms_;
  const QueueOptions options_;
  const bool replace_;
  std::atomic<double> lease_seconds_ = 0;

  mutable std::mutex mutex_;
  JobStatus job_status_;
  int64_t windows_trained_ = 0;
  std::vector<PassResult> ended_;
};

}  // namespace spate
