#include "spate/job/async/lease_loop.h"

#include <condition_variable>
#include <mutex>
#include <thread>

#include "spate/base/function_ref.h"

namespace spate {
namespace {

constexpr std::chrono::milliseconds kBetweenReports{50};
constexpr std::chrono::milliseconds kFirstIdleWait{2};
constexpr std::chrono::milliseconds kLongestIdleWait{100};
constexpr double kRenewalsInALease = 8;

class LeaseLoop {
 public:
  LeaseLoop(int threads, RemoteQueue& queue, LeaseHandler& handler, std::stop_source& stop)
      : queue_(queue), handler_(handler), stop_(stop), threads_(threads) {}

  void run() {
    running_ = std::ssize(threads_);
    {
      std::vector<std::jthread> running;
      running.reserve(threads_.size());
      for (int thread = 0; thread < std::ssize(threads_); ++thread) {
        running.emplace_back([this, thread] {
          guarded([&] { take_leases(thread); });
          const std::scoped_lock lock(mutex_);
          --running_;
          changed_.notify_all();
        });
      }
      guarded([&] { supervise(); });
    }
    if (error_) std::rethrow_exception(error_);
    handler_.report();
  }

 private:
  // What the job's thread needs to know in order to renew another's lease.
  struct Thread {
    std::atomic<bool> abandoned = false;
    Lease lease;                 // under the mutex
    int64_t steps_renewed = -1;  // likewise
  };

  void guarded(FunctionRef<void()> work) {
    try {
      work();
    } catch (...) {
      {
        const std::scoped_lock lock(mutex_);
        if (!error_) error_ = std::current_exception();
      }
      stop_.request_stop();
    }
  }

  void supervise() {
    const Clock::duration between_renewals =
        duration_of(queue_.lease_seconds() / kRenewalsInALease);
    const auto all_ended = [&] {
      std::unique_lock lock(mutex_);
      const Clock::duration wait = std::min<Clock::duration>(kBetweenReports, between_renewals);
      return changed_.wait_for(lock, wait, [&] { return running_ == 0; });
    };
    for (Clock::time_point renewed = Clock::now(); !all_ended(); handler_.report()) {
      if (Clock::now() - renewed < between_renewals) continue;
      renewed = Clock::now();
      renew();
    }
  }

  // A window is renewed only while it gets on, so that a thread that is stuck loses it.
  void renew() {
    std::vector<RemoteQueue::Held> held;
    std::unique_lock lock(mutex_);
    for (int index = 0; Thread& thread : threads_) {
      const int64_t steps = handler_.steps(index);
      const bool stuck = thread.lease.kind == Lease::Kind::kTrain &&
                         std::exchange(thread.steps_renewed, steps) == steps;
      if (thread.lease.kind != Lease::Kind::kNone && !stuck) held.push_back({index, thread.lease});
      ++index;
    }
    lock.unlock();
    const std::vector<RemoteQueue::Held> unwanted = queue_.renew(held);
    lock.lock();
    for (const auto& [index, lease] : unwanted) {
      if (threads_.at(index).lease == lease) threads_[index].abandoned = true;
    }
  }

  void take_leases(int index) {
    Thread& thread = threads_[index];
    for (auto idle = kFirstIdleWait;;) {
      throw_if_stopped(stop_.get_token());
      const Lease lease = queue_.take(index);
      if (queue_.job_status().phase == JobStatus::Phase::kFinished) return;
      std::unique_lock lock(mutex_);
      thread.lease = lease;
      thread.abandoned = false;
      if (lease.kind == Lease::Kind::kNone) {
        changed_.wait_for(lock, std::exchange(idle, std::min(2 * idle, kLongestIdleWait)));
        continue;
      }
      lock.unlock();
      idle = kFirstIdleWait;
      try {
        if (const auto report = handler_.carry_out(lease, index, thread.abandoned)) {
          queue_.finish(lease, *report);
          changed_.notify_all();  // there may be work for the idle now
        }
      } catch (const Gone&) {
        // A server has restarted, or another worker has taken over. The queue knows what is left.
        if (lease.kind != Lease::Kind::kSetUp) throw;
      }
    }
  }

  RemoteQueue& queue_;
  LeaseHandler& handler_;
  std::stop_source& stop_;
  std::vector<Thread> threads_;

  std::mutex mutex_;
  std::condition_variable changed_;
  int64_t running_ = 0;
  std::exception_ptr error_;
};

}  // namespace

void run_lease_loop(int threads, RemoteQueue& queue, LeaseHandler& handler,
                    std::stop_source& stop) {
  LeaseLoop(threads, queue, handler, stop).run();
}

}  // namespace spate
