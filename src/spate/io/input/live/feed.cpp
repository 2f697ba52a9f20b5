#include "spate/io/input/live/feed.h"

#include <algorithm>

#include "spate/base/error.h"
#include "spate/io/input/files/listing.h"

namespace spate::input {

bool is_kafka_address(std::string_view path) { return path.starts_with("kafka://"); }

std::unique_ptr<Feed> open_feed(const std::vector<std::string>& paths, const Reading& reading,
                                const std::string& kafka_config, TaskPool& pool) {
  check_options(reading.options);
  if (!reading.options.frames.empty())
    throw InputError("a table in memory does not grow, so it cannot be trained on live.");
  if (paths.size() == 1 && is_kafka_address(paths.front()))
    return follow_kafka(paths.front(), kafka_config, reading);
  if (!kafka_config.empty())
    throw InputError("--kafka-config is for kafka://HOST:PORT/TOPIC. Leave it out.");
  const std::vector<File> files = list_files_so_far(paths, reading.stop, reading.notify);
  if (std::ranges::none_of(files, &File::is_pipe)) return follow_files(paths, reading, pool);
  if (paths.size() > 1) throw InputError("a live run reads a pipe only as its one input.");
  return follow_pipe(files.front(), reading);
}

}  // namespace spate::input
