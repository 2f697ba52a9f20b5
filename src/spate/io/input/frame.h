// Rows that are already in memory, such as a data frame's, as input in place of a file.
//
// A frame is cut into the chunks of a CSV file of the same rows, however its batches were cut. So
// the two are sampled and shuffled alike, and give the same model.

#pragma once

#include <memory>
#include <stop_token>
#include <string>

struct ArrowArrayStream;

namespace spate {

// A path names one if InputOptions::frames has it. Thread-safe.
class Frame;

// Takes over a stream of Arrow's C interface, reads it to its end and keeps its batches, uncopied.
// Messages call it `name`.
std::shared_ptr<const Frame> gather_frame(ArrowArrayStream& stream, const std::string& name,
                                          const std::stop_token& stop = {});

}  // namespace spate
