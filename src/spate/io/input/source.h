// One file opened in its format: a sequence of chunks that can each be parsed on any thread.
//
// Chunks come in runs, which can only be read from their start. In plain text each chunk is a run;
// a compressed file is one run, and so is a Parquet row group.

#pragma once

#include <cstdint>
#include <functional>
#include <generator>
#include <memory>
#include <optional>
#include <ranges>
#include <span>
#include <stop_token>
#include <string>
#include <vector>

#include "spate/base/task_pool.h"
#include "spate/base/text.h"
#include "spate/io/input/contents.h"
#include "spate/io/input/files/file.h"
#include "spate/io/input/options.h"
#include "spate/io/input/records.h"
#include "spate/io/input/row_sketch.h"
#include "spate/io/input/schema.h"
#include "spate/io/input/text/scanner.h"

namespace spate::input {

// How to read files.
struct Reading {
  InputOptions options;
  std::stop_token stop;
  Notify notify;  // thread-safe

  Schema trained;  // the stored schema; without one it has no columns

  bool scoring = false;  // a row with nothing in it then still gets its score

  std::shared_ptr<const MarkSet> known;  // what a survey looks for; null if nothing
  std::shared_ptr<RowSketch> sketch = std::make_shared<RowSketch>();  // of the rows that are hashed
};

// Where a survey found a chunk.
struct Extent {
  int64_t rows = 0;
  int64_t bytes = 0;
  bool starts_run = true;
  int64_t offset = 0;      // the source's own: a byte, or a row group
  int64_t first_line = 1;  // or row of the file
  uint64_t checksum = 0;   // of its text, which a later read must match
};

// The first rows of a file.
struct Prefix {
  int64_t rows = 0;
  uint64_t mark = 0;
  TextPlace end;
};

struct FileSummary {
  uint64_t checksum = 0;
  uint64_t layout = 0;  // as Source::layout()
  // Only of text. Other formats would have to be decoded.
  int64_t bytes = 0;  // once decompressed
  std::optional<uint64_t> mark;
  Prefix known;  // the longest that has a known mark
};

struct Survey {
  std::vector<Extent> extents;
  FileSummary summary;
};

// The part of a text that a survey cuts into chunks. Its checksum is always from the first byte.
struct SurveyRange {
  TextPlace from;  // or the first row, if that is later
  int64_t end = INT64_MAX;
  int threads = 1;  // its share of the pool, while other files are surveyed too
};

struct CachedChunk;

struct Chunk {
  int64_t rows = 0;
  int64_t bytes = 0;      // about what it takes in memory; of text, only from read_all()
  double file_share = 0;  // of the file up to this chunk's end; only from read_all()
  std::function<std::unique_ptr<Records>()>
      parse;  // it may outlive the source; empty if it is cached, or another rank reads it
  std::shared_ptr<const CachedChunk> cached;
  // Only if every column was wanted. Text has them only from read_all().
  std::function<std::vector<uint64_t>()> row_hashes;

  // Filled in once the file takes its place in the input.
  bool starts_file = false;  // only in a stream
  int64_t index = 0;
  int64_t first_row = 0;
  double progress = 0;  // of the pass, once this chunk is used
  bool ends_window = false;
};

using Chunks = std::generator<Chunk>;

// Takes chunks one at a time, and reads nothing before it is asked.
class ChunkCursor {
 public:
  explicit ChunkCursor(Chunks chunks) : chunks_(std::move(chunks)) {}

  std::optional<Chunk> next() {
    if (!at_) {
      at_.emplace(chunks_.begin());
    } else if (*at_ != chunks_.end()) {
      ++*at_;
    }
    return *at_ == chunks_.end() ? std::nullopt : std::optional<Chunk>(**at_);
  }

 private:
  Chunks chunks_;
  std::optional<std::ranges::iterator_t<Chunks>> at_;
};

struct TextChunk {
  std::string text;
  int64_t first_line = 1;
  int64_t rows = 0;
};

using TextParser = std::function<std::unique_ptr<Records>(std::shared_ptr<const TextChunk>)>;

// What it takes to read any more of a text.
struct TextLayout {
  Dialect dialect;
  TextPlace first_row;
  TextParser parser;  // it may outlive the source
};

// Whether a column will be read. A format that can leaves out the others.
using ColumnFilter = std::function<bool(const std::string& name)>;

// Several runs may be read at once. It must outlive its generators.
class Source {
 public:
  virtual ~Source() = default;

  // Two sources with the same layout cut the same bytes into the same chunks.
  virtual uint64_t layout() const = 0;
  virtual Survey survey(TaskPool& pool, SurveyRange range) = 0;
  // Either it or a chunk's parse() throws if the chunk is no longer what the survey saw.
  virtual Chunks read_run(std::vector<Extent> run, ColumnFilter wanted) = 0;
  // Starts one download of chunks that lie end to end, and returns them at once: parse() waits for
  // it. A source that gains nothing by this returns none, and is read by read_run().
  virtual std::vector<Chunk> prefetch(std::span<const Extent> /*extents*/) { return {}; }
  // Every chunk in order, with no survey.
  virtual Chunks read_all(ColumnFilter wanted) = 0;
  // Nothing for a format that is not text.
  virtual std::optional<TextLayout> text_layout() const { return std::nullopt; }
};

// Detects the format, unless the options give it. Returns null for an empty file.
std::unique_ptr<Source> open_source(const File& file, const Reading& reading);

}  // namespace spate::input
