#include "spate/io/input/files/file.h"

#include <arrow/filesystem/filesystem.h>
#include <arrow/io/interfaces.h>
#include <arrow/util/key_value_metadata.h>
#include <sys/stat.h>

#include "spate/base/error.h"
#include "spate/io/input/files/compression.h"
#include "spate/io/input/files/download.h"
#include "spate/io/input/files/magic.h"
#include "spate/io/input/files/pipe.h"
#include "spate/io/input/files/readable.h"
#include "spate/io/input/text/transcode.h"

namespace spate::input {
namespace {

ByteReader read_raw(const File& file, const std::stop_token& stop) {
  if (file.in_memory) {
    return [text = file.in_memory, at = size_t{0}](std::span<char> out) mutable {
      const size_t count = text->copy(out.data(), out.size(), at);
      at += count;
      return count;
    };
  }
  if (file.is_pipe()) {
    return [pipe = std::make_unique<Pipe>(file), stop](std::span<char> out) {
      while (true) {
        throw_if_stopped(stop);
        if (const auto bytes = pipe->read_within(std::chrono::milliseconds(50), out)) return *bytes;
      }
    };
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
