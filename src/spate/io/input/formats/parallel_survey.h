// The survey of one plain local file of text, on several threads.
//
// Tasks read the file in segments. Each guesses that a record starts after its segment's first line
// feed, and finds and hashes the records from there. One thread then goes through the segments in
// order. It scans the record that straddles two, which shows whether the guess was right, and scans
// the whole segment itself if that line feed was within quotes.

#pragma once

#include <cstdint>
#include <optional>
#include <stop_token>

#include "spate/base/task_pool.h"
#include "spate/base/units.h"
#include "spate/io/input/contents.h"
#include "spate/io/input/files/file.h"
#include "spate/io/input/row_sketch.h"
#include "spate/io/input/source.h"
#include "spate/io/input/text/scanner.h"

namespace spate::input {

struct TextToSurvey {
  const File& file;
  const Dialect& dialect;
  const MarkSet* known;  // or null
  RowSketch& sketch;
  std::stop_token stop;
  int64_t segment_bytes = 256 * kKiB;  // a multiple of SplitHash::kBlockBytes
};

// Gives exactly what a Cutter finds in that range, which must start at the first row or later. Or
// it gives nothing, and leaves to the Cutter:
// - a text of a segment or two,
// - a row of megabytes, or a stray quote that might begin one,
// - blank lines where a chunk begins, since the Cutter's reads decide whose they are.
std::optional<Survey> survey_in_parallel(const TextToSurvey& text, SurveyRange range,
                                         TaskPool& pool);

}  // namespace spate::input
