// The first server's queue of work. It leases out the windows of each pass, and decides when a pass
// and the job are over.
//
// Everything that a worker does for the job is a lease, validation included, so the job depends on
// no one worker. A lease that is not renewed expires, but goes to another only when there is no
// fresh work, and counts for whoever finishes it first. So a short silence mostly costs nothing.
//
// A pass closes only after an audit has found all its windows in every server's checkpoint. The
// others are leased again. So it need not know which server restarted, or when.
//
// The holder of the lease that closes a pass has each server save and drop that pass's later
// pushes. It then validates, has the servers keep the model if its loss is under the lease's bar,
// and reports. Only then is it decided whether to stop.
//
// When early stopping ends the passes, a job that held rows out goes back to the model that it
// kept, and makes a final pass over those rows.
//
// Not thread-safe. It reads no clock. Every call may be repeated, as when its answer was lost.

#pragma once

#include <map>
#include <utility>

#include "spate/downpour/lease.h"

namespace spate {

class Coordinator {
 public:
  // Throws InputError for options out of range. `attempts` at set-up have been made already.
  explicit Coordinator(const QueueOptions& options, int64_t attempts = 0);

  // The holder's lease, or a new one if it has none.
  Lease take(Holder holder, Clock::time_point now);
  // Returns whether the work is still wanted.
  bool renew(Holder holder, const Lease& lease, Clock::time_point now);
  // Work that is no longer wanted is ignored.
  void finish(const Lease& lease, const LeaseResult& report, Clock::time_point now);
  // Its leases expire at once.
  void release(uint64_t worker);
  // Takes the most `windows_trained` that a worker has been told of. Any beyond its own count were
  // lost with this server, and are fresh again.
  // If all those workers were killed too, such windows are trained again but not counted.
  void catch_up(int64_t windows_trained);

  const QueueOptions& options() const { return options_; }
  const JobProgress& progress() const { return progress_; }
  // Rises when set-up or a pass ends. No work of a new stage may be leased until that is saved, or
  // a restart would bring back a stage that the other servers have left.
  int64_t stage() const;

  // Goes on from a saved progress. All work that it does not show as done is free.
  void restore(const NamedTensors& saved);

 private:
  using Work = std::pair<Lease::Kind, int64_t>;

  struct Hold {
    Holder holder;
    Clock::time_point expires;
  };

  void pass_time(Clock::time_point now);
  Lease grant(Work work, Holder holder, Clock::time_point now);
  bool is_held(Work work, Clock::time_point now) const;
  bool is_wanted(const Lease& lease) const;
  std::optional<Work> choose_in_pass(Clock::time_point now);
  bool needs_training(int64_t window) const;
  Lease::Kind closing_work() const;
  int64_t windows() const { return std::ssize(progress_.windows); }
  void begin_pass();
  void take_stock();
  void count(Tally tally);
  void count_window(int64_t window, const LeaseResult& report);
  void end_pass(const LeaseResult& report);
  EarlyStopping early_stopping() const {
    return {options_.passes, options_.validated, progress_.stopping};
  }

  QueueOptions options_;
  JobProgress progress_;
  std::map<Work, Hold> holds_;
  int64_t attempt_;
  int64_t windows_done_ = 0;
  int64_t next_window_ = 0;  // none before it needs training and is free
  int64_t checkpoint_step_ = 0;
  std::optional<Clock::time_point> last_call_;
};

}  // namespace spate
