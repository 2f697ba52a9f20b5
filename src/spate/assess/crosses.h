// Which pairs of fields say more about the target together than apart.
//
// A cross is one more key of the batch. It uses only the counts of its row, and only a small input
// can afford to leave the rest unused.

#pragma once

#include <cstdint>
#include <vector>

#include "spate/assess/id_sample.h"

namespace spate {

// The most telling first, and no more than an input of that many rows has room for. Their keys
// are hashed into kCrossKeys, which bounds their rows at about 850 MB over any number of nights.
std::vector<Cross> choose_crosses(const IdSample& sample, const Schema& schema, int64_t rows);

}  // namespace spate
