#include "spate/downpour/serial_executor.h"

#include <utility>

namespace spate {

SerialExecutor::SerialExecutor(int most_in_flight)
    : most_in_flight_(most_in_flight), thread_(std::bind_front(&SerialExecutor::run, this)) {}

void SerialExecutor::send(std::move_only_function<void()> task) {
  std::unique_lock lock(mutex_);
  wait_until_fewer(lock, most_in_flight_);
  tasks_.push_back(std::move(task));
  changed_.notify_all();
}

void SerialExecutor::flush() {
  std::unique_lock lock(mutex_);
  wait_until_fewer(lock, 1);
}

void SerialExecutor::wait_until_fewer(std::unique_lock<std::mutex>& lock, int tasks) {
  changed_.wait(lock, [&] { return error_ || std::ssize(tasks_) < tasks; });
  if (error_) std::rethrow_exception(error_);
}

void SerialExecutor::run(const std::stop_token& stop) {
  std::unique_lock lock(mutex_);
  while (!error_ && changed_.wait(lock, stop, [&] { return !tasks_.empty(); }) &&
         !stop.stop_requested()) {
    auto task = std::move(tasks_.front());
    std::exception_ptr error;
    lock.unlock();
    try {
      std::exchange(task, nullptr)();
    } catch (...) {
      error = std::current_exception();
    }
    lock.lock();
    error_ = error;
    tasks_.pop_front();
    changed_.notify_all();
  }
}

}  // namespace spate
