// Reading ahead from a remote file. Requests wait on Arrow's I/O threads, many at once, so their
// latency overlaps and the task pool's threads stay free to compute.

#pragma once

#include <cstdint>
#include <memory>
#include <string_view>

#include "spate/base/units.h"
#include "spate/io/input/files/file.h"

namespace spate::input {

// Adjacent bytes are asked for in ranges of about this size, which take as long to arrive as a
// request takes to be answered.
inline constexpr int64_t kDownloadBytes = 2 * kMiB;

// A range of a file, on its way. Dropping it cancels the request, if that has not begun.
// Thread-safe.
class Download {
 public:
  Download(const File& file, int64_t offset, int64_t bytes);
  ~Download();

  // Waits for the bytes, which last as long as this does.
  std::string_view get() const;

 private:
  struct Request;
  std::unique_ptr<Request> request_;
};

// The whole of a file, with a bounded number of downloads under way.
ByteReader download_in_order(File file);

}  // namespace spate::input
