#include "spate/io/input/files/file.h"

#include <arrow/filesystem/filesystem.h>
#include <arrow/io/interfaces.h>
#include <arrow/util/key_value_metadata.h>
#include <fcntl.h>
#include <poll.h>
#include <sys/stat.h>
#include <unistd.h>

#include <cerrno>
#include <system_error>

#include "spate/base/error.h"
#include "spate/io/input/files/compression.h"
#include "spate/io/input/files/download.h"
#include "spate/io/input/files/magic.h"
#include "spate/io/input/files/readable.h"
#include "spate/io/input/text/transcode.h"

namespace spate::input {
namespace {

// It waits in short polls, never in read(), so that a stop request is seen.
class Pipe {
 public:
  Pipe(const File& file, std::stop_token stop)
      : name_(file.name),
        stop_(std::move(stop)),
        descriptor_(file.path == "-" ? dup(STDIN_FILENO)
                                     : open(file.path.c_str(), O_RDONLY | O_NONBLOCK | O_CLOEXEC)) {
    if (descriptor_ < 0) fail();
  }
  Pipe(const Pipe&) = delete;
  Pipe& operator=(const Pipe&) = delete;
  ~Pipe() { close(descriptor_); }

  size_t read(std::span<char> out) {
    constexpr int kPollMilliseconds = 50;
    while (true) {
      throw_if_stopped(stop_);
      pollfd waiting{.fd = descriptor_, .events = POLLIN};
      if (poll(&waiting, 1, kPollMilliseconds) <= 0) continue;
      if (const ssize_t count = ::read(descriptor_, out.data(), out.size()); count >= 0) {
        return count;
      }
      if (errno != EINTR && errno != EAGAIN) fail();
    }
  }

 private:
  [[noreturn]] void fail() const {
    throw InputError("cannot read {}: {}", name_, std::generic_category().message(errno));
  }

  std::string name_;
  std::stop_token stop_;
  int descriptor_;
};

ByteReader read_raw(const File& file, const std::stop_token& stop) {
  if (file.is_pipe()) {
    return [pipe = std::make_unique<Pipe>(file, stop)](auto out) { return pipe->read(out); };
  }
  // By its path, since an object's size may no longer be the one that was listed.
  const auto opened = readable(file.system->OpenInputFile(file.path), file.name);
  if (!file.is_local()) {
    File now = file;
    now.size = readable(opened->GetSize(), file.name);
    return download_in_order(std::move(now));
  }
  return [opened, name = file.name](std::span<char> out) {
    return static_cast<size_t>(readable(opened->Read(std::ssize(out), out.data()), name));
  };
}

// As tar does, it takes a file to have changed if its status has.
std::string local_version(const File& file) {
  struct stat status = {};
  if (stat(file.path.c_str(), &status) != 0) return {};
  return fmt::format("{} {}.{} {}.{}", status.st_size, status.st_mtim.tv_sec,
                     status.st_mtim.tv_nsec, status.st_ctim.tv_sec, status.st_ctim.tv_nsec);
}

// An object's time is in whole seconds, which is too coarse.
std::string object_version(const File& file) {
  const auto object = readable(file.system->OpenInputFile(file.path), file.name);
  if (readable(object->GetSize(), file.name) != file.size) return {};
  const auto metadata = readable(object->ReadMetadata(), file.name);
  return "ETag " + (metadata ? metadata->Get("ETag").ValueOr("") : "");
}

}  // namespace

std::shared_ptr<arrow::io::RandomAccessFile> File::open_seekable() const {
  arrow::fs::FileInfo info(path, arrow::fs::FileType::File);
  info.set_size(size);
  return readable(system->OpenInputFile(info), name);
}

std::string File::read(int64_t offset, int64_t bytes) const {
  std::string text;
  text.resize_and_overwrite(bytes, [&](char*, size_t) { return bytes; });
  if (readable(open_seekable()->ReadAt(offset, bytes, text.data()), name) != bytes)
    refuse_changed(name);
  return text;
}

bool File::is_local() const { return system != nullptr && system->type_name() == "local"; }

void File::require_unchanged() const {
  const std::string now = is_local() ? local_version(*this) : object_version(*this);
  const std::scoped_lock lock(first_seen->mutex);
  if (first_seen->version.empty()) first_seen->version = now;
  if (now.empty() || now != first_seen->version) refuse_changed(name);
}

ByteStream File::open(const std::string& encoding, const std::stop_token& stop) const {
  const auto count = std::make_shared<int64_t>();
  ByteStream stream{.file_bytes = count};
  stream.read = [raw = read_raw(*this, stop), count, stop](std::span<char> out) mutable {
    throw_if_stopped(stop);
    const size_t bytes = raw(out);
    *count += static_cast<int64_t>(bytes);
    return bytes;
  };

  stream.seekable = !decompress_if_compressed(stream.read, *this) && !is_pipe();
  const std::string start = peek(stream.read);
  refuse_unsupported_format(start, *this);
  if (!encoding.empty() && !is_columnar(start)) {
    stream.read = transcode(std::move(stream.read), encoding, name);
    stream.seekable = false;
  }
  return stream;
}

void refuse_changed(const std::string& file_name) {
  throw InputError("{} changed while it was being read. Run again once it is complete", file_name);
}

}  // namespace spate::input
