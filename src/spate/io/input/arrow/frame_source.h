// A frame in memory as a source of chunks. Each chunk is a run, as in plain text.

#pragma once

#include <memory>

#include "spate/io/input/source.h"

namespace spate::input {

int64_t rows_of(const Frame& frame);
std::unique_ptr<Source> open_frame(const File& file, const Reading& reading);

}  // namespace spate::input
