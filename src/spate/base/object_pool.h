// Scratch objects that one thread at a time may use, for threads that come and go.

#pragma once

#include <functional>
#include <memory>
#include <mutex>
#include <vector>

#include "spate/base/function_ref.h"

namespace spate {

// It holds as many as have been in use at once. Thread-safe.
template <class T>
class ObjectPool {
 public:
  using Make = std::function<std::unique_ptr<T>()>;

  explicit ObjectPool(Make make = std::make_unique<T>) : make_(std::move(make)) {}

  // Lends one for the call. If that throws, the object is dropped.
  void use(FunctionRef<void(T&)> work) {
    std::unique_ptr<T> object = take();
    work(*object);
    const std::scoped_lock lock(mutex_);
    free_.push_back(std::move(object));
  }

 private:
  // The last one back is the first out, since its memory is still in a cache.
  std::unique_ptr<T> take() {
    if (const std::scoped_lock lock(mutex_); !free_.empty()) {
      std::unique_ptr<T> object = std::move(free_.back());
      free_.pop_back();
      return object;
    }
    return make_();
  }

  const Make make_;
  std::mutex mutex_;
  std::vector<std::unique_ptr<T>> free_;
};

}  // namespace spate
