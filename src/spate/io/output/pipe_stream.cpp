#include "spate/io/output/pipe_stream.h"

#include <arrow/result.h>
#include <fcntl.h>
#include <poll.h>
#include <unistd.h>

#include <algorithm>
#include <cerrno>
#include <climits>
#include <filesystem>
#include <string_view>
#include <thread>
#include <utility>

namespace spate {
namespace {

constexpr int kPollMilliseconds = 50;

arrow::Status last_error() {
  return arrow::Status::IOError(std::generic_category().message(errno));
}

}  // namespace

arrow::Result<std::shared_ptr<PipeStream>> PipeStream::open(const std::string& path,
                                                            const std::stop_token& stop) {
  const bool is_pipe = std::filesystem::is_fifo(path);
  while (!stop.stop_requested()) {
    const int descriptor = ::open(path.c_str(), O_WRONLY | O_NONBLOCK | O_CLOEXEC);
    if (descriptor >= 0) return std::make_shared<PipeStream>(descriptor, stop);
    if (!is_pipe || errno != ENXIO) return last_error();
    std::this_thread::sleep_for(std::chrono::milliseconds(kPollMilliseconds));
  }
  return arrow::Status::Cancelled("stopped");
}

PipeStream::~PipeStream() { std::ignore = Close(); }

// Standard output is shared with other processes, so it is not Spate's to make non-blocking. But a
// pipe that polls as ready takes PIPE_BUF bytes without a wait.
arrow::Status PipeStream::Write(const void* data, int64_t bytes) {
  if (closed()) return arrow::Status::IOError("it is closed");
  for (std::string_view rest(static_cast<const char*>(data), bytes); !rest.empty();) {
    if (stop_.stop_requested()) return arrow::Status::Cancelled("stopped");
    pollfd ready{.fd = descriptor_, .events = POLLOUT};
    if (poll(&ready, 1, kPollMilliseconds) <= 0) continue;
    const ssize_t count =
        ::write(descriptor_, rest.data(), std::min<size_t>(rest.size(), PIPE_BUF));
    if (count < 0 && errno != EINTR && errno != EAGAIN) return last_error();
    if (count > 0) rest.remove_prefix(count);
  }
  written_ += bytes;
  return arrow::Status::OK();
}

bool PipeStream::is_terminal() const { return isatty(descriptor_) != 0; }

arrow::Status PipeStream::Close() {
  if (!closed() && ::close(std::exchange(descriptor_, -1)) != 0) return last_error();
  return arrow::Status::OK();
}

}  // namespace spate
