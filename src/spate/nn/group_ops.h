// The differentiable operations on rows that come in groups, such as a user's events or a request's
// candidates. `places` is as in BatchInputs.

#pragma once

#include <span>

#include "spate/nn/tape.h"

namespace spate {

// The rows of the blocks' events, without those of their items; or else the row after each.
Var events_of(Var x, std::span<const EventBlock> blocks, bool next = false);

// The sum of each group's rows. [rows, n] -> [groups, n]
Var group_sum(Var x, const Tensor& places, int64_t groups);
// Each group's row, once for each of its rows. [groups, n] -> [rows, n]
Var for_each_member(Var x, const Tensor& places);

// Causal self-attention within each group. A row of `x` is its queries, keys and values. `bias` is
// [heads, window]: a row attends to that many, from itself back. [rows, 3 * width] -> [rows, width]
Var attention(Var x, Var bias, const Tensor& places);

// What log_partition() needs of a batch. See BatchInputs, and kernel::LogPartition.
struct Sampling {
  std::vector<EventBlock> blocks;
  Tensor places, twins, corrections;
  bool by_group = false;
};

// For the query of each event or group, an estimate of the log of the sum of exp(query . item) over
// the items that it does not predict, from its block's negatives. `items` has a row for each row of
// the blocks. -> [queries, 1]
Var log_partition(Var queries, Var items, const Sampling& sampling);

// How badly the outputs, [rows, 1], rank each group. Its first row has the whole of its loss. The
// weights may be absent.
Var listwise_loss(kernel::Grading grading, Var outputs, const Tensor& labels, const Tensor& weights,
                  const Tensor& places);

}  // namespace spate
