// Runs tasks in order on a thread of its own, so that a training thread need not wait for a
// server. They mostly wait, so they are not work for the task pool.

#pragma once

#include <condition_variable>
#include <deque>
#include <exception>
#include <functional>
#include <mutex>
#include <thread>

namespace spate {

// Thread-safe. Once a task has thrown, the rest are dropped and every call throws the same.
// Destroying it waits for the task in hand, and drops the others.
class SerialExecutor {
 public:
  explicit SerialExecutor(int most_in_flight);

  // Waits while that many are unfinished.
  void send(std::move_only_function<void()> task);
  // Waits until all are finished.
  void flush();

 private:
  void wait_until_fewer(std::unique_lock<std::mutex>& lock, int tasks);
  void run(const std::stop_token& stop);

  const int most_in_flight_;
  std::mutex mutex_;
  std::condition_variable_any changed_;
  std::deque<std::move_only_function<void()>> tasks_;  // the first may be in hand
  std::exception_ptr error_;
  std::jthread thread_;
};

}  // namespace spate
