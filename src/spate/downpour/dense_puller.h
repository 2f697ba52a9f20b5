// Keeps a worker's copy of the dense weights fresh, in the background, for all its training
// threads.
//
// A table is pulled once the slowest live thread has made `threshold` steps since its last
// successful pull. A pull lands in pinned memory, is copied to each device on a stream of the
// puller's own, and is then published as a new snapshot. A snapshot never changes, so a thread that
// picks one up between steps cannot have its weights overwritten within one.
//
// Thread-safe. All that it is given must outlive it. Once it has given up, every call that waits
// throws the reason.

#pragma once

#include <condition_variable>
#include <exception>
#include <expected>
#include <memory>
#include <mutex>
#include <stop_token>
#include <string>
#include <thread>
#include <vector>

#include "spate/device/device.h"
#include "spate/downpour/dense_layout.h"
#include "spate/downpour/retry_policy.h"

namespace spate {

// Where the dense tables are kept.
class DenseSource {
 public:
  // How many updates the table has had, or why it could not be pulled.
  using Pulled = std::expected<int64_t, std::string>;

  virtual ~DenseSource() = default;

  // Tries each of the tables once. It writes a table's part of `all` only if it succeeds, and
  // throws only what trying again cannot mend.
  virtual std::vector<Pulled> pull(std::span<const int> tables, std::span<float> all) = 0;
  virtual std::string server_of(int table) const = 0;
};

struct PullerOptions {
  int64_t threshold = 1;
  // A thread that has made this many steps since a table's last pull forces one, and waits for it.
  int64_t most_stale_steps = 4;
  RetryOptions retries;
};

struct DenseSnapshot {
  std::vector<Tensor> weights;    // for each device, all tables end to end
  std::vector<int64_t> versions;  // of each table
};

class DensePuller {
 public:
  // Threads are numbered from 0, and none is live yet. After a stop request, a pull that fails is
  // not tried again.
  DensePuller(DenseSource& source, const DenseCut& cut, std::vector<Device*> devices,
              Allocator& allocator, int threads, const PullerOptions& options = {},
              std::stop_token stop = {}, Tracer* tracer = nullptr);

  // A thread is live while it has this. Making it waits for a pull of every table.
  class Live {
   public:
    Live(DensePuller& puller, int thread);
    Live(const Live&) = delete;
    Live& operator=(const Live&) = delete;
    ~Live();

   private:
    DensePuller& puller_;
    int thread_;
  };

  // After each of a thread's steps.
  void advance(int thread);
  // Before each: the latest snapshot, once it is fresh enough.
  std::shared_ptr<const DenseSnapshot> pick_up(int thread);

  // Returns once every table has been pulled by a pull that began after the call.
  void refresh();
  // Refreshes, and joins the background thread. pick_up() then gives the final weights.
  void stop();

 private:
  // The threads' steps and the count of forced pulls, at one moment.
  struct Moment {
    std::vector<int64_t> steps;
    int64_t forced = 0;
  };

  struct DenseTable {
    RetryPolicy retries;
    Moment pulled;  // when its last successful pull began
    Clock::time_point retry;
  };

  void set_live(int thread, bool live);
  int64_t lag(const DenseTable& table, int thread) const;
  bool is_due(const DenseTable& table) const;
  std::vector<int> wait_for_due(const std::stop_token& stop, Moment& began);
  void pull(std::span<const int> tables, const Moment& began);
  std::shared_ptr<const DenseSnapshot> copy_to_devices();
  void run(const std::stop_token& stop);
  template <class Condition>
  void wait(std::unique_lock<std::mutex>& lock, Condition fresh);

  DenseSource& source_;
  const std::vector<Device*> devices_;
  Allocator& allocator_;
  const PullerOptions options_;
  const std::stop_token interrupt_;
  Tracer* const tracer_;

  // The background thread's own.
  Tensor staging_;
  std::vector<int64_t> versions_;  // of the tables in staging; -1 until pulled
  std::vector<std::unique_ptr<Stream>> copies_;

  std::mutex mutex_;
  std::condition_variable_any wanted_;
  std::condition_variable published_;
  Moment now_;
  std::vector<bool> live_;
  std::vector<DenseTable> tables_;
  std::shared_ptr<const DenseSnapshot> snapshot_;
  std::exception_ptr error_;
  bool stopped_ = false;

  std::jthread thread_;  // last, since it uses the rest
};

}  // namespace spate
