// A made-up log of what users watched: `user`, `item`, `genre` and `time`.
//
// Each user likes two genres, and takes their popular items most. Half of the time they go on to
// the sequel of their last item, which only a model of the order can know.

#pragma once

#include <cstdint>
#include <stop_token>
#include <string>

namespace spate {

// See RowWriter for the path. Throws Interrupted if stopped.
void write_made_events(const std::string& path, int64_t rows, uint64_t seed,
                       const std::stop_token& stop);

}  // namespace spate
