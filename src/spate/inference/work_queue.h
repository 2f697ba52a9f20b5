// The threads that answer large requests, so that those which read from the network never wait.

#pragma once

#include <condition_variable>
#include <deque>
#include <functional>
#include <mutex>
#include <thread>
#include <vector>

#include "spate/inference/limits.h"

namespace spate::serving {

// Thread-safe. It finishes its work before it goes.
class WorkQueue {
 public:
  using Work = std::move_only_function<void()>;

  explicit WorkQueue(int threads) {
    for (int i = 0; i < threads; ++i) {
      threads_.emplace_back([this](const std::stop_token& stop) {
        while (Work work = take(stop)) work();
      });
    }
  }

  // Returns false if it is full. The work must not throw.
  bool try_post(Work work) {
    const std::scoped_lock lock(mutex_);
    if (waiting_.size() >= kMaxQueuedRequests) return false;
    waiting_.push_back(std::move(work));
    posted_.notify_one();
    return true;
  }

 private:
  Work take(const std::stop_token& stop) {
    std::unique_lock lock(mutex_);
    if (!posted_.wait(lock, stop, [&] { return !waiting_.empty(); })) return nullptr;
    Work work = std::move(waiting_.front());
    waiting_.pop_front();
    return work;
  }

  std::mutex mutex_;
  std::condition_variable_any posted_;
  std::deque<Work> waiting_;
  std::vector<std::jthread> threads_;
};

}  // namespace spate::serving
