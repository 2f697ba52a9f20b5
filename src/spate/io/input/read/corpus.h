// The files of a dataset, and what has been found out about them. It surveys them when that is
// first needed, and from then on every read is held to what the survey saw.

#pragma once

#include <cstdint>
#include <memory>
#include <optional>
#include <set>
#include <vector>

#include "spate/base/trace.h"
#include "spate/io/input/read/chunk_streams.h"
#include "spate/io/input/read/stream.h"
#include "spate/io/input/read/survey.h"

namespace spate::input {

// Wherever a schema is a pointer, it is null if there is none yet. Every rank makes the same calls.
class Corpus {
 public:
  Corpus(std::vector<File> files, Reading plain, TaskPool& pool, Communicator& ranks,
         Tracer* tracer);

  // The pipe gives these, and is never opened.
  void begin_with(std::vector<Chunk> first) { pipe_.emplace(std::move(first)); }

  bool can_reread() const;
  // Whether a pipe's sample is all of it.
  bool pipe_ended() const { return pipe_ && pipe_->ended(); }

  // A stored schema names the columns of files that do not. One that was inferred here adds
  // nothing.
  void note_inferred(const Schema& schema) { inferred_ = schema; }
  const std::optional<Schema>& inferred() const { return inferred_; }
  void note_continued(const Schema& schema) { continued_ = schema; }
  Reading reading_for(const Schema* schema) const;

  // Not for a pipe. It lacks the rows that are left out.
  const std::shared_ptr<const Catalog>& catalog(const Schema* schema);
  // Spread over the input, or from the start of a pipe.
  std::vector<Chunk> sample(const Schema* schema, const ColumnFilter& columns,
                            SampleSize size = {});
  // Every chunk in order. Only input that has been surveyed already is read by its catalog, or
  // from the cache.
  ChunkStream in_order(const Schema* schema, const ColumnFilter& columns, int64_t window_rows,
                       const CacheShelf& cache = {});
  // The same without any survey, so nothing is left out.
  ChunkStream streamed(const Reading& reading, const ColumnFilter& columns, int64_t window_rows);

  // As in Dataset.
  uint64_t fingerprint();
  std::optional<int64_t> rows() const;
  void look_for(std::set<uint64_t> marks);
  std::optional<Contents> contents();
  const RowSketch& sketch();
  Contents known();
  // Returns whether that changed the catalog.
  bool leave_out_known();

 private:
  bool is_stored(const Schema* schema) const { return schema != nullptr && *schema != inferred_; }
  InputSurvey& survey(const Schema* schema);
  InputSurvey& survey_for_marks();
  void build_catalog();
  OnceOnly& hashed_pipe(const Schema* schema);

  const std::vector<File> files_;
  Reading plain_;  // with no stored schema
  TaskPool& pool_;
  Communicator& ranks_;
  Tracer* tracer_;

  std::optional<Schema> inferred_;
  std::optional<Schema> continued_;
  std::optional<OnceOnly> pipe_;
  std::unique_ptr<InputSurvey> survey_;
  std::optional<Schema> surveyed_with_;  // the stored schema, if any
  std::shared_ptr<const Catalog> catalog_;
  bool leaves_out_known_ = false;
  bool sketch_is_shared_ = false;
};

}  // namespace spate::input
