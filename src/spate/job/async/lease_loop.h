// The threads of an asynchronous worker. They take leases and carry them out, while the job's own
// thread reports and renews.

#pragma once

#include <atomic>
#include <optional>
#include <stop_token>

#include "spate/rpc/remote_queue.h"

namespace spate {

class LeaseHandler {
 public:
  virtual ~LeaseHandler() = default;

  // On that thread. It may return nothing once `abandoned` is set.
  virtual std::optional<LeaseResult> carry_out(const Lease& lease, int thread,
                                               const std::atomic<bool>& abandoned) = 0;

  // These two are called on the job's thread, many times a second.
  virtual int64_t steps(int thread) const = 0;
  virtual void report() = 0;
};

// Returns when the job has finished. The first error requests `stop`, and is the one that is
// thrown.
void run_lease_loop(int threads, RemoteQueue& queue, LeaseHandler& handler, std::stop_source& stop);

}  // namespace spate
