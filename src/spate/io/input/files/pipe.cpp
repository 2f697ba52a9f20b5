#include "spate/io/input/files/pipe.h"

#include <fcntl.h>
#include <poll.h>
#include <unistd.h>

#include <cerrno>
#include <system_error>

#include "spate/base/error.h"

namespace spate::input {

Pipe::Pipe(const File& file)
    : name_(file.name),
      descriptor_(file.path == "-" ? dup(STDIN_FILENO)
                                   : open(file.path.c_str(), O_RDONLY | O_NONBLOCK | O_CLOEXEC)) {
  if (descriptor_ < 0) fail();
}

Pipe::~Pipe() { close(descriptor_); }

std::optional<size_t> Pipe::read_within(std::chrono::milliseconds time, std::span<char> out) {
  pollfd waiting{.fd = descriptor_, .events = POLLIN};
  if (poll(&waiting, 1, static_cast<int>(time.count())) <= 0) return std::nullopt;
  if (const ssize_t count = read(descriptor_, out.data(), out.size()); count >= 0) return count;
  if (errno != EINTR && errno != EAGAIN) fail();
  return std::nullopt;
}

void Pipe::fail() const {
  throw InputError("cannot read {}: {}", name_, std::generic_category().message(errno));
}

}  // namespace spate::input
