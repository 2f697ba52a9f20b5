// The mean AUC within groups of rows, such as each user's, in any order and in bounded memory.

#pragma once

#include <cstddef>
#include <cstdint>
#include <vector>

#include "spate/assess/findings.h"

namespace spate {

// A group counts by the weight of its rows, and not at all if they are of one class.
//
// It counts the positives and negatives of each group at each distinct score, so it is exact up to
// `most_bins` of those. Past that it gives up what matters less: the scores' last bits while the
// groups are large, and otherwise half of the groups, chosen by their hashes. By default it takes
// at most 96 MiB.
class GroupedAuc {
 public:
  explicit GroupedAuc(size_t most_bins = size_t{1} << 21) : most_bins_(most_bins) {}

  // `group` is a hash, and `score` is in [0, 1].
  void add(uint64_t group, float score, bool positive, double weight = 1);
  Grouped finish() &&;

 private:
  struct Bin {
    uint64_t group;
    uint32_t score;  // as in Auc
    double positives;
    double negatives;
  };

  void compact();
  size_t merge_equal_bins();

  size_t most_bins_;
  std::vector<Bin> bins_;
  uint32_t score_mask_ = ~uint32_t{0};
  uint64_t last_group_ = ~uint64_t{0};  // that is in the sample
};

}  // namespace spate
