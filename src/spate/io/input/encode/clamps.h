// Clamps the regression labels and weights of a run's input. One wild value would swamp the
// gradients of its batch, and the optimisers' accumulators long after it. Held out, it would choose
// the pass to keep.

#pragma once

#include <span>
#include <string>
#include <vector>

#include "spate/base/text.h"
#include "spate/io/input/encode/block.h"
#include "spate/io/input/schema.h"

namespace spate::input {

// The limits are ten times as far out as the sample's inliers reach, so a heavy tail keeps its
// mean. Thread-safe.
class Clamps {
 public:
  // The sample is encoded as the rows will be.
  Clamps(std::span<const Block> sample, std::span<const Target> targets, Notify notify);

  void apply(Block& block) const;

 private:
  struct Limits {
    float low;
    float high;
    std::string notice;
  };

  void clamp(const Limits& limits, const Block& block, int32_t row, float& value) const;

  std::vector<Limits> targets_;
  Limits weights_;
  Notify notify_;
};

}  // namespace spate::input
