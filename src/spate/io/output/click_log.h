// A made-up click log whose best possible AUC is known.
//
// Users and items are drawn from power laws, and each click from a planted model with effects of
// single columns and of pairs. That model is the same for every seed, so logs made with different
// seeds are test sets for one another. The label is the column `clicked`.

#pragma once

#include <cstdint>
#include <optional>
#include <stop_token>
#include <string>

#include "spate/base/function_ref.h"

namespace spate {

// See RowWriter for the path. `progress` gets the count of rows so far. Returns the AUC of the
// planted model on these rows, if they have both labels. Throws Interrupted if stopped.
std::optional<double> write_click_log(const std::string& path, int64_t rows, uint64_t seed,
                                      const std::stop_token& stop,
                                      FunctionRef<void(int64_t)> progress);

}  // namespace spate
