// Collectives on a device's tensors, which run beside the compute stream.
//
// Rows and votes are on the host whatever the device, and use a Communicator. Only dense gradients
// can use NCCL, so only they need this second interface.

#pragma once

#include <cstdint>
#include <memory>

#include "spate/comm/communicator.h"
#include "spate/nn/compute.h"

namespace spate {

// Each collective waits, by an event, for what the compute stream has been given so far. The
// exchange keeps its tensors alive until finish(), and the step's scope does from then on.
class Exchange {
 public:
  explicit Exchange(Communicator& ranks) : ranks_(ranks) {}
  virtual ~Exchange() = default;

  Communicator& ranks() const { return ranks_; }

  void all_reduce(const Tensor& values) {
    const int64_t count = ranks_.rank().count;
    bytes_sent_ += 2 * (count - 1) * std::ssize(values.bytes()) / count;
    start(values, {});
  }
  void all_gather(const Tensor& mine, const Tensor& all) {
    bytes_sent_ += (ranks_.rank().count - 1) * std::ssize(mine.bytes());
    start(mine, all);
  }

  // Work queued on the compute stream after this sees the results.
  virtual void finish(Scope& step) = 0;
  // Until this has returned, that work may depend on the other ranks. So the host calls it before
  // it waits for the compute stream: only here does a silent rank meet a deadline.
  virtual void wait() {}

  // By this rank: the least that these collectives can be done with, and without headers.
  int64_t bytes_sent() const { return bytes_sent_; }

 private:
  // Gathers into `all` or, if that is absent, sums in place.
  virtual void start(const Tensor& mine, const Tensor& all) = 0;

  Communicator& ranks_;
  int64_t bytes_sent_ = 0;
};

// Goes through host memory and the communicator, so it works for any device.
std::unique_ptr<Exchange> make_host_exchange(const Compute& compute, Communicator& ranks);

}  // namespace spate
