#include "spate/downpour/serial_executor.h"

#include <utility>

namespace spate {

Courier::Courier(int most_in_flight)
    : most_in_flight_(most_in_flight), thread_(std::bind_front(&Courier::run, this)) {}

void Courier::send(std::move_only_function<void()> errand) {
  std::unique_lock lock(mutex_);
  wait_until_fewer(lock, most_in_flight_);
  errands_.push_back(std::move(errand));
  changed_.notify_all();
}

void Courier::flush() {
  std::unique_lock lock(mutex_);
  wait_until_fewer(lock, 1);
}

void Courier::wait_until_fewer(std::unique_lock<std::mutex>& lock, int errands) {
  changed_.wait(lock, [&] { return error_ || std::ssize(errands_) < errands; });
  if (error_) std::rethrow_exception(error_);
}

void Courier::run(const std::stop_token& stop) {
  std::unique_lock lock(mutex_);
  while (!error_ && changed_.wait(lock, stop, [&] { return !errands_.empty(); }) &&
         !stop.stop_requested()) {
    auto errand = std::move(errands_.front());
    std::exception_ptr error;
    lock.unlock();
    try {
      std::exchange(errand, nullptr)();
    } catch (...) {
      error = std::current_exception();
    }
    lock.lock();
    error_ = error;
    errands_.pop_front();
    changed_.notify_all();
  }
}

}  // namespace spate
