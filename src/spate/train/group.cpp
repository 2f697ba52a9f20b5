#include "spate/train/group.h"

#include <algorithm>

namespace spate {

Group::Vote RankGroup::agree(Vote mine) {
  Vote all;
  for (const Vote& vote : ranks_.gather(mine)) {
    all = {all.rows + vote.rows, all.has_batch || vote.has_batch,
           all.interrupted || vote.interrupted, all.unavailable || vote.unavailable,
           std::max(all.progress, vote.progress)};
  }
  return all;
}

Metrics RankGroup::sum(const Metrics& mine) {
  Metrics all;
  ranks_.for_each<double>(mine.save(), [&](int /*rank*/, std::span<const double> theirs) {
    all.merge(Metrics::restore(theirs));
  });
  return all;
}

}  // namespace spate
