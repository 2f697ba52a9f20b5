// Input that has been surveyed, so that its chunks can be read in any order that keeps to its runs.

#pragma once

#include <cstdint>
#include <map>
#include <memory>
#include <optional>
#include <span>
#include <vector>

#include "spate/base/task_pool.h"
#include "spate/io/input/limits.h"
#include "spate/io/input/read/input_cache.h"
#include "spate/io/input/read/order.h"
#include "spate/io/input/read/survey.h"

namespace spate::input {

// A sample has about this much, whichever is less.
struct SampleSize {
  int64_t rows = kSampleRows;
  int64_t bytes = kSampleBytes;
};

// Thread-safe. It must outlive its generators.
class Catalog {
 public:
  explicit Catalog(std::span<const SurveyedFile> files);

  std::span<const Entry> entries() const { return entries_; }
  int64_t rows() const { return rows_; }
  int64_t longest_run_rows() const;

  // Runs that have been read in part, by their first chunk.
  struct OpenRun {
    int64_t visits_left = 0;
    std::optional<ChunkCursor> cursor;
    int64_t chunks_read = 0;
  };
  using OpenRuns = std::map<int64_t, OpenRun>;

  // A run's chunks must be visited in order. Any that are left out are passed over unparsed. With
  // `kept`, a run is read on from where the last call left it, if that is not too far. Chunks that
  // are in the cache are given from there, and are not read.
  Chunks read(std::vector<Visit> visits, ColumnFilter wanted, CacheShelf cache = {},
              OpenRuns* kept = nullptr) const;

  // A bounded number of chunks, evenly spaced from the first to the last.
  std::vector<Chunk> sample(const ColumnFilter& wanted, SampleSize size, TaskPool& pool) const;

 private:
  std::vector<Extent> run_from(int64_t start) const;
  // Reads a run as far as the chunk with this index, and returns that one.
  std::optional<Chunk> read_on(OpenRun& run, int64_t index, const ColumnFilter& wanted) const;

  std::vector<std::shared_ptr<Source>> sources_;  // for each file; null for an empty one
  std::vector<Entry> entries_;
  int64_t rows_ = 0;
};

}  // namespace spate::input
