// Opens the data, and reaches the servers, that a command was given.

#pragma once

#include "spate/config/settings.h"
#include "spate/io/input/dataset.h"
#include "spate/io/model/model_reader.h"
#include "spate/job/observer.h"
#include "spate/job/run/runtime.h"
#include "spate/rpc/servers.h"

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

// The model that a command was given.
inline ModelReader open_model(const std::string& folder, const Settings& settings) {
  return settings.model() ? *settings.model() : ModelReader(folder);
}

// Throws InputError unless the text is HOST:PORT.
Address address_of(std::string_view flag, const std::string& text);

// Those of --servers or else, if there is one, the embedded server. It makes no call yet.
std::unique_ptr<Servers> connect(const Options& options, Observer& observer,
                                 const std::stop_token& stop, const Server* embedded = nullptr);

}  // namespace spate
