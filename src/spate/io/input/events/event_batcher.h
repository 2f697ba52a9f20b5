// Deals users' events into a recommender's training batches, with their negatives.
//
// Negatives are rows of the batch, so they are pulled, sharded and pushed as any rows are. Each
// block has its own, and slices and ranks take whole blocks, so their number changes no result.

#pragma once

#include <memory>

#include "spate/base/part.h"
#include "spate/io/input/events/event_collator.h"
#include "spate/io/input/events/event_log.h"

namespace spate::input {

struct EventTraining {
  int64_t max_history = 50;
  int64_t negatives = 256;   // of each block
  int64_t block_size = 256;  // about how many events share them
  bool causal = true;        // as in Model
};

// Histories are cut into pieces, which are shuffled and fill blocks of one size. A rank takes whole
// blocks, so any number of ranks makes the batches of one process. With `only_held_out`, it gives
// the users who had events held out, and all of theirs. The log must outlive it.
std::unique_ptr<Reader> event_reader(const EventLog& log, std::shared_ptr<const ItemFeatures> items,
                                     const EventTraining& training, const TrainingOrder& order,
                                     Part rank, Allocator& allocator, std::stop_token stop);

}  // namespace spate::input
