// Opens the data that a command was given.

#pragma once

#include "spate/io/input/dataset.h"
#include "spate/job/observer.h"
#include "spate/job/run/runtime.h"

namespace spate {

// Scoring takes no step between batches, so their size is a matter of speed alone.
inline constexpr int64_t kScoringBatch = 1024;

inline Dataset open_dataset(const std::vector<std::string>& paths, const InputOptions& options,
                            Runtime& runtime, Observer& observer, Communicator& ranks) {
  if (paths.empty())
    throw InputError("no data was given. Name a file or a folder, or - for standard input.");
  return {paths,
          options,
          runtime.allocator(),
          runtime.pool(),
          observer.stop_token(),
          [&observer](std::string_view sentence) { observer.notice(sentence); },
          runtime.tracer(),
          ranks};
}

}  // namespace spate
