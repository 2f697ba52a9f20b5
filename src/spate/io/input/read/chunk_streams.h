// The ways in which a reader goes through the chunks of surveyed input.

#pragma once

#include <functional>
#include <memory>
#include <vector>

#include "spate/io/input/read/catalog.h"

namespace spate::input {

// The chunks of a pass, from the start of a window.
using ChunkStream = std::function<Chunks(int64_t pass, int64_t window)>;
using VisitsOfPass = std::function<std::vector<Visit>(int64_t pass)>;

ChunkStream to_end_of_pass(std::shared_ptr<const Catalog> all, ColumnFilter columns,
                           VisitsOfPass plan);

// Each call gives one window. Leases mostly come in order, so the plan and any compressed file are
// kept open between them.
ChunkStream window_by_window(std::shared_ptr<const Catalog> all, ColumnFilter columns,
                             VisitsOfPass plan);

// A rank's stretch of the chosen chunks, in order.
ChunkStream own_stretch(std::shared_ptr<const Catalog> all, ColumnFilter columns,
                        int64_t window_rows, const Communicator& ranks,
                        FunctionRef<bool(int64_t chunk)> chosen);

}  // namespace spate::input
