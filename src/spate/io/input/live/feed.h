// Input that has no end: files that grow, a pipe, or a Kafka topic.

#pragma once

#include <nlohmann/json_fwd.hpp>

#include <memory>
#include <string>
#include <vector>

#include "spate/io/input/limits.h"
#include "spate/io/input/source.h"

namespace spate::input {

// About the most that one poll gives.
inline constexpr int64_t kPollRows = 32 * kChunkRows;
inline constexpr int64_t kPollBytes = 16 * kMiB;

// One thread at a time may use it.
class Feed {
 public:
  virtual ~Feed() = default;

  // The whole rows that have come since the last call. If there are none, it waits a moment. What
  // is only out of reach gets a notice, and is tried again. Once it has thrown, it has no position.
  virtual std::vector<Chunk> poll() = 0;
  // Only a pipe ends.
  virtual bool ended() const { return false; }

  // What its position is kept under, among those of other streams.
  virtual std::string name() const = 0;
  // After the rows that it has given. It holds none of their values.
  virtual nlohmann::json position() const = 0;
  // Of the files that it has given rows of, as far as it has.
  virtual Contents contents() const { return {}; }
  // Before the first poll: goes on from there.
  virtual void seek(const nlohmann::json& position) = 0;
};

bool is_kafka_address(std::string_view path);

// Files that hold the rows of `reading.known` are read from after those. The pool must outlive it.
std::unique_ptr<Feed> open_feed(const std::vector<std::string>& paths, const Reading& reading,
                                const std::string& kafka_config, TaskPool& pool);

// Each kind, as that chooses it.
std::unique_ptr<Feed> follow_files(std::vector<std::string> paths, Reading reading, TaskPool& pool);
std::unique_ptr<Feed> follow_pipe(File pipe, Reading reading);
std::unique_ptr<Feed> follow_kafka(std::string_view address, const std::string& config_file,
                                   Reading reading);

}  // namespace spate::input
