// A timeline of a run, in the Trace Event format that Perfetto opens.
//
// Whatever can be traced takes a `Tracer*`, which is null when tracing is off.

#pragma once

#include <chrono>
#include <cstdint>
#include <memory>
#include <string>
#include <string_view>

namespace spate {

using Clock = std::chrono::steady_clock;

inline double seconds_since(Clock::time_point start) {
  return std::chrono::duration<double>(Clock::now() - start).count();
}

// Writes events to its file as they happen, so a long run needs no more memory. Thread-safe.
class Tracer {
 public:
  explicit Tracer(const std::string& path);
  ~Tracer();

  // Records work on the named track or, if `track` is empty, on the calling thread's.
  void span(std::string_view track, std::string_view name, Clock::time_point start,
            Clock::time_point end);
  void counter(std::string_view name, int64_t value);

  // Completes the file, and throws if any of it could not be written. Later events are dropped.
  void close();

 private:
  struct File;
  std::unique_ptr<File> file_;
};

// Records its own lifetime. The strings must outlive it.
class Span {
 public:
  Span(Tracer* tracer, std::string_view name, std::string_view track = {})
      : tracer_(tracer), name_(name), track_(track) {
    if (tracer_ != nullptr) start_ = Clock::now();
  }
  Span(const Span&) = delete;
  Span& operator=(const Span&) = delete;
  ~Span() {
    if (tracer_ != nullptr) tracer_->span(track_, name_, start_, Clock::now());
  }

 private:
  Tracer* tracer_;
  std::string_view name_;
  std::string_view track_;
  Clock::time_point start_;
};

}  // namespace spate
