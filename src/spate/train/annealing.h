// How the learning rates fall towards the end of a pass, so that its model is not one noisy step.
// It follows the reader's progress, so it has no state for modes or checkpoints to carry.

#pragma once

#include <algorithm>

namespace spate {

struct Annealing {
  // The last rows are still to be learnt.
  static constexpr double kFloor = 0.02;

  float share = 0;  // of the pass, at its end, over which the rates fall in a straight line
  float peak = 1;   // their scale until then

  float rate_scale(double progress) const {
    if (share == 0) return peak;
    return peak * static_cast<float>(std::clamp((1 - progress) / share, kFloor, 1.0));
  }
};

}  // namespace spate
