// The rows of a model that ranks, gathered into their groups from wherever they lie in the input.

#pragma once

#include <memory>

#include "spate/base/part.h"
#include "spate/io/input/groups/group_reader.h"
#include "spate/io/input/groups/row_scan.h"

namespace spate::input {

// A group is on the side of the hold-out that its first row is on. These are bits of a set.
enum GroupSide : uint8_t { kTrainedSide = 1, kLatestSide = 2, kDrawnSide = 4, kEverySide = 7 };

// A record for each group, in the order of their first rows. `clamps` and `hold_out` may be null.
std::shared_ptr<const RecordFile> gather_groups(const RowScan& scan, const Schema& schema,
                                                const Encoder& encoder, const Clamps* clamps,
                                                const HoldOut* hold_out);

struct GroupChoice {
  unsigned sides = kEverySide;
  int64_t batch_size = 1;  // a batch ends with the group that takes it this far
  bool shuffle = false;
  Collator::Need need = Collator::Need::kKeys;
  Part rank;
};

std::unique_ptr<GroupBatcher> ranked_batcher(const RowShape& shape, const GroupChoice& choice,
                                             Allocator& allocator);

}  // namespace spate::input
