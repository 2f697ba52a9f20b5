// Input that is read from start to end, with no survey.

#pragma once

#include <cstdint>
#include <mutex>
#include <optional>
#include <vector>

#include "spate/io/input/contents.h"
#include "spate/io/input/source.h"

namespace spate::input {

// Every chunk of the files, in order. Throws at the end if there was none.
Chunks stream_files(std::vector<File> files, Reading reading, ColumnFilter wanted);

// Ends a window whenever it has `window_rows`, and leaves out those before `first_window`.
Chunks in_windows(Chunks chunks, int64_t window_rows, int64_t first_window);

Chunks each_of(std::vector<Chunk> chunks);

// A stream that cannot be opened again, so the chunks that were sampled are kept.
class OnceOnly {
 public:
  // With a `sketch` it hashes the rows, so the chunks must have every column.
  OnceOnly(Chunks chunks, RowSketch* sketch) : rest_(std::move(chunks)), sketch_(sketch) {}

  // A sample, of a stream whose rest is read elsewhere.
  explicit OnceOnly(std::vector<Chunk> first)
      : rest_(each_of({})), sketch_(nullptr), sampled_(std::move(first)) {}

  // The first chunks. The first call must come before take().
  std::vector<Chunk> sample();
  // Whether the sample reached the end.
  bool ended() const { return ended_; }
  // Every chunk, the sample included. This must outlive the generator.
  Chunks take();
  // Nothing until the end has been read. Thread-safe.
  std::optional<Contents> contents() const;

 private:
  std::optional<Chunk> next();
  Chunks replay();
  void check_unread() const;

  ChunkCursor rest_;
  RowSketch* sketch_;
  std::vector<Chunk> sampled_;
  bool ended_ = false;
  bool taken_ = false;

  mutable std::mutex mutex_;
  Contents read_;
  bool all_read_ = false;
};

}  // namespace spate::input
