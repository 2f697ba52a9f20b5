// Has the next batches read, and on the device, before the step asks for them.
//
// A batch's inputs are staged in pinned memory and copied on a stream of the reader's own; its keys
// stay on the host. Events order both directions: compute waits for the copy, and a slot's memory
// is not reused until compute has finished with it. That memory is reused by way of the allocator's
// pools, so a batch that the consumer keeps is never overwritten.
//
// An input in pinned memory or on another device is copied without staging, and one that is already
// on the target is shared. Ragged offsets and weights travel with their values. The host waits for
// the device only when compute is a whole ring behind, and then once a batch.
//
// Reading is work of the task pool and not of a thread of its own, so the pool's threads are the
// whole budget. With one thread it happens inside next(). A trace shows the consumer's waits as
// `wait for input`.

#pragma once

#include <atomic>
#include <deque>
#include <exception>
#include <memory>
#include <mutex>
#include <optional>
#include <vector>

#include "spate/base/task_pool.h"
#include "spate/base/trace.h"
#include "spate/data/reader.h"
#include "spate/device/device.h"

namespace spate {

struct BufferOptions {
  int depth = 4;          // batches kept ready, and the most that may be waiting for compute
  bool pin_only = false;  // stop at pinned memory
};

// Thread-safe: calls take turns. All that it is given must outlive it.
class BufferedReader final : public Reader {
 public:
  // Reads `source` as background work of `pool`. The inputs of a batch from next() may be used by
  // work queued on `compute` until the following call; for later work, hold them in its scope.
  BufferedReader(Reader& source, Device& device, Stream& compute, Allocator& allocator,
                 TaskPool& pool, const BufferOptions& options = {}, Tracer* tracer = nullptr);
  ~BufferedReader() override;

  // Drops whatever was read ahead.
  void start(Position from) override;
  // What the source threw comes out at that batch's turn, and again until the next start().
  std::optional<Batch> next() override;
  // The keys of the batch that next() will give, if it will give one. It waits as next() would.
  std::optional<BatchKeys> next_keys();
  // Returns once no read or copy is in flight. Until start(), next() then gives nothing.
  void shutdown();

  // How long next() has kept its caller waiting for the source, in all.
  double seconds_waited() const { return seconds_waited_; }

 private:
  struct Slot {
    std::optional<Batch> batch;  // absent at the end of the pass
    std::vector<Tensor> held;    // all that the copy or compute may touch
    EventPtr copied;
    EventPtr consumed;
  };

  void schedule_fill() noexcept;
  void fill() noexcept;
  void read_into(Slot& slot);
  Tensor deliver(Tensor tensor, Slot& slot);
  void wait_for_slot();
  void retire_slots();
  void stop();

  Reader& source_;
  Device& device_;
  Stream& compute_;
  Allocator& allocator_;
  TaskPool& pool_;
  const BufferOptions options_;
  Tracer* const tracer_;
  const std::unique_ptr<Stream> copy_;
  std::atomic<double> seconds_waited_ = 0;

  std::mutex calls_;  // held through each public call; guards the next two
  bool started_ = false;
  std::deque<Slot> handed_out_;

  Slot incoming_;  // the background task's; after a failure, what its copies may still touch

  std::mutex ring_;  // shared with the background task; guards the rest
  std::deque<Slot> ready_;
  std::exception_ptr error_;  // it follows the ready slots, and takes no memory to report
  bool reading_ = false;      // the source may have more
  bool filling_ = false;
  Task<> fill_;
  Task<> previous_fill_;
};

}  // namespace spate
