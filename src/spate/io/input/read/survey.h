// The first scan of the input: where each file's chunks are, and what they hold.
//
// Chunks are cut by their count of records, and not of bytes. So rows with quoted newlines can be
// shuffled too, errors have exact line numbers, and the same scan hashes the input for --resume.
//
// Among ranks, each file is surveyed by one. Every rank then infers the schema from the same
// sample, and parses only its own chunks.

#pragma once

#include <cstdint>
#include <memory>
#include <span>
#include <vector>

#include "spate/base/task_pool.h"
#include "spate/comm/communicator.h"
#include "spate/io/input/contents.h"
#include "spate/io/input/source.h"

namespace spate::input {

struct SurveyedFile {
  File file;
  std::shared_ptr<Source> source;  // null for an empty file
  Survey survey;

  int64_t rows() const;
};

// The work is split among the ranks, so each makes the same calls.
class InputSurvey {
 public:
  // Throws if the files have no rows. With an `earlier` survey of them, which read them another
  // way, it keeps what still holds, and throws if they have changed.
  InputSurvey(std::span<const File> files, const Reading& reading, TaskPool& pool,
              Communicator& ranks, const InputSurvey* earlier = nullptr);

  const std::vector<SurveyedFile>& files() const { return files_; }
  // Of the bytes of text, and of the footers of Parquet.
  uint64_t checksum() const;

  // The first call of these decodes all of a Parquet file, which nothing else needs.
  Contents contents();
  // The part that has one of Reading::known's marks.
  Contents known();
  // The files without that part.
  std::vector<SurveyedFile> unknown();

 private:
  void mark_files();
  // The rows at the start of each file that are known.
  std::vector<Prefix> known_prefixes();

  std::vector<SurveyedFile> files_;
  std::vector<int> threads_;  // for each, as in SurveyRange
  std::shared_ptr<const MarkSet> known_;
  std::shared_ptr<RowSketch> sketch_;
  Notify notify_;
  TaskPool& pool_;
  Communicator& ranks_;
};

[[noreturn]] void refuse_no_rows(std::span<const File> files);

}  // namespace spate::input
