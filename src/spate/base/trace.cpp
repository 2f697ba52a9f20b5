#include "spate/base/trace.h"

#include <cerrno>
#include <filesystem>
#include <fstream>
#include <map>
#include <mutex>
#include <new>
#include <system_error>
#include <thread>

#include "spate/base/error.h"
#include "spate/base/units.h"

namespace spate {
namespace {

constexpr std::string_view kTraceOpening =
    R"([{"ph":"M","pid":1,"name":"process_name","args":{"name":"spate"}})";
// A long run would otherwise fill the disk, with more than a viewer can open.
constexpr size_t kMostTraceBytes = 256 * kMiB;

bool holds_other_than_a_trace(const std::string& path) {
  std::error_code absent;
  if (!std::filesystem::is_regular_file(path, absent) || std::filesystem::is_empty(path, absent))
    return false;
  std::string opening(kTraceOpening.size(), '\0');
  std::ifstream(path).read(opening.data(), std::ssize(opening));
  return opening != kTraceOpening;
}

}  // namespace

struct Tracer::File {
  std::string path;
  std::ofstream out;
  Clock::time_point origin = Clock::now();
  std::mutex mutex;
  std::map<std::string, size_t, std::less<>> tracks;
  std::map<std::thread::id, size_t> threads;
  size_t bytes = 0;
  bool lost_events = false;

  double microseconds(Clock::time_point time) const {
    return std::chrono::duration<double, std::micro>(time - origin).count();
  }

  template <class... Args>
  void write(fmt::format_string<Args...> event, Args&&... args) {
    const std::string text = fmt::format(event, std::forward<Args>(args)...);
    out << ",\n" << text;
    bytes += 2 + text.size();
  }

  // Whether the file takes more events. One that has reached its limit ends here.
  bool has_room() {
    if (out.is_open() && bytes >= kMostTraceBytes) {
      write(R"({{"ph":"i","pid":1,"s":"g","name":"the trace is full at {} MiB","ts":{:.3f}}})",
            kMostTraceBytes / kMiB, microseconds(Clock::now()));
      finish();
    }
    return out.is_open();
  }

  // Destructors record events, so it is close() that reports one that was lost.
  template <class Write>
  void record(Write write_event) {
    const std::scoped_lock lock(mutex);
    try {
      if (has_room()) write_event();
    } catch (const std::bad_alloc&) {
      lost_events = true;
    }
  }

  size_t open_track(std::string_view name) {
    const size_t track = tracks.size() + threads.size() + 1;
    write(R"({{"ph":"M","pid":1,"tid":{},"name":"thread_name","args":{{"name":{:?}}}}})", track,
          name);
    return track;
  }

  size_t track_of(std::string_view track) {
    if (!track.empty()) {
      const auto known = tracks.find(track);
      if (known != tracks.end()) return known->second;
      return tracks.emplace(track, open_track(track)).first->second;
    }
    const std::thread::id thread = std::this_thread::get_id();
    const auto known = threads.find(thread);
    if (known != threads.end()) return known->second;
    return threads[thread] = open_track(fmt::format("thread {}", threads.size()));
  }

  void finish() {
    if (!out.is_open()) return;
    out << "\n]\n";
    out.close();
  }
};

Tracer::Tracer(const std::string& path) {
  if (holds_other_than_a_trace(path)) {
    throw InputError("--trace would replace {}, which is not a trace. Choose another name.", path);
  }
  file_ = std::make_unique<File>(path, std::ofstream(path));
  if (!file_->out) {
    throw InputError("cannot write the trace to {}: {}. Give --trace another path.", path,
                     std::generic_category().message(errno));
  }
  file_->out << kTraceOpening;
}

Tracer::~Tracer() { file_->finish(); }

void Tracer::span(std::string_view track, std::string_view name, Clock::time_point start,
                  Clock::time_point end) {
  file_->record([&] {
    const size_t tid = file_->track_of(track);
    const double begin = file_->microseconds(start);
    file_->write(R"({{"ph":"X","pid":1,"tid":{},"name":{:?},"ts":{:.3f},"dur":{:.3f}}})", tid, name,
                 begin, file_->microseconds(end) - begin);
  });
}

void Tracer::counter(std::string_view name, int64_t value) {
  file_->record([&] {
    file_->write(R"({{"ph":"C","pid":1,"name":{:?},"ts":{:.3f},"args":{{"value":{}}}}})", name,
                 file_->microseconds(Clock::now()), value);
  });
}

void Tracer::close() {
  const std::scoped_lock lock(file_->mutex);
  file_->finish();
  if (!file_->out || file_->lost_events)
    throw IoError("could not write all of the trace to {}", file_->path);
}

}  // namespace spate
