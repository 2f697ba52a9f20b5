// The bytes of the input: local files, S3 objects and pipes, compressed or not.

#pragma once

#include <cstdint>
#include <functional>
#include <memory>
#include <mutex>
#include <optional>
#include <span>
#include <stop_token>
#include <string>
#include <vector>

#include "spate/io/input/options.h"

namespace arrow::fs {
class FileSystem;
}
namespace arrow::io {
class RandomAccessFile;
}

namespace spate::input {

// Fills some of a buffer and returns how much: 0 at the end.
using ByteReader = std::move_only_function<size_t(std::span<char>)>;

// In a stream, once it is decompressed.
struct TextPlace {
  int64_t offset = 0;
  int64_t line = 1;
};

struct ByteStream {
  ByteReader read;                            // decompressed, and in UTF-8
  std::shared_ptr<const int64_t> file_bytes;  // how much of the file itself has been read
  bool seekable = false;                      // whether these are the file's own bytes
};

// A folder named key=value above a file. See partitions.h.
struct Partition {
  std::string key;
  std::optional<std::string> value;  // none if only other files are in such folders
  bool inferred = false;             // whether a new schema takes it unasked
};

// Holds nothing open, so there may be any number. Thread-safe.
struct File {
  std::string name;  // for messages
  std::string path;
  std::shared_ptr<arrow::fs::FileSystem> system;  // null for a pipe
  int64_t size = 0;
  // If this is set, the "file" has no bytes to open, and its size is in rows.
  std::shared_ptr<const Frame> frame;
  std::vector<Partition> partitions;
  // If this is set, open() gives it, as a pipe would, whatever the path.
  std::shared_ptr<const std::string> in_memory;

  struct FirstSeen {
    std::mutex mutex;
    std::string version;
  };
  std::shared_ptr<FirstSeen> first_seen = std::make_shared<FirstSeen>();  // copies share it

  bool is_pipe() const { return system == nullptr && frame == nullptr; }
  bool is_local() const;

  ByteStream open(const std::string& encoding, const std::stop_token& stop) const;
  // Not for pipes. If a read of it fails, call require_unchanged() before blaming the bytes.
  std::shared_ptr<arrow::io::RandomAccessFile> open_seekable() const;
  // For a local file. A remote one's ranges are better asked for early: see Download.
  std::string read(int64_t offset, int64_t bytes) const;
  // Throws unless the file system has the version that it had at the first call. On S3 it is a
  // request, and throws Unavailable or Interrupted if that is why an earlier one failed.
  void require_unchanged() const;
};

[[noreturn]] void refuse_changed(const std::string& file_name);

}  // namespace spate::input
