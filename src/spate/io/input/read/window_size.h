// How many rows a window has. A reader holds two windows, so this is what bounds its memory.

#pragma once

#include <cstdint>

#include "spate/base/function_ref.h"
#include "spate/io/input/encode/encoder.h"
#include "spate/io/input/read/catalog.h"

namespace spate::input {

// For rows that are read in order.
int64_t ordered_window(const Encoder& encoder, int64_t batch_size);

// For training. Windows that workers lease are shorter.
int64_t usual_window(const Encoder& encoder, int64_t batch_size, bool leased);

// Shuffling chunks is what mixes input that is sorted by a target. Where they cannot be shuffled,
// or too few are of the rarest class, a wider window has to do it. `sorted_by` says what the input
// is sorted by, or "".
int64_t mixing_window(const Encoder& encoder, int64_t batch_size, int64_t usual, const Catalog& all,
                      double rarest_share, FunctionRef<std::string()> sorted_by,
                      const Notify& notify);

}  // namespace spate::input
