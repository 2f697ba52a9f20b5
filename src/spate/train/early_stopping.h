// Which pass's model to keep, and when more passes have stopped paying.

#pragma once

#include <cstdint>
#include <limits>
#include <optional>

#include "spate/objectives/metrics.h"

namespace spate {

// Patience is counted in steps. On a large input, one pass that does not improve settles it. On a
// small one, a pass is a few noisy steps, and it takes several.
struct StoppingRule {
  static constexpr int64_t kPatience = 300;
  static constexpr int64_t kMostPasses = 100;
  // A gain below this share of the loss still makes a model the best, but buys no more patience.
  static constexpr double kWorthwhile = 1e-3;

  double best_loss = std::numeric_limits<double>::infinity();
  int64_t last_gain = 0;  // the step
  int64_t patience = kPatience;
  int64_t most_passes = kMostPasses;

  // Takes the validation loss after a pass, and says whether it is the best so far.
  bool improves(double loss, int64_t step) {
    if (loss >= best_loss) return false;
    if (loss < best_loss * (1 - kWorthwhile)) last_gain = step;
    best_loss = loss;
    return true;
  }

  // Validation rows of one class would only reward ever more extreme scores.
  void give_up(int64_t step) { last_gain = step - patience; }

  bool exhausted(int64_t passes, int64_t step) const {
    return passes >= most_passes || step - last_gain >= patience;
  }
};

// Passes count from 0, so the number of the next one is how many have been made.
struct EarlyStopping {
  // Exactly this many, keeping the last model. Without it, passes go on until validation stops
  // improving and the best is kept; or, with nothing to validate on, there is one.
  std::optional<int64_t> passes;
  bool validated = false;
  StoppingRule stopping;

  // It may be asked only between passes: a pass under way has spent patience and not yet gained.
  bool finished(int64_t made, int64_t step) const {
    if (passes || !validated) return made >= passes.value_or(1);
    return made > 0 && stopping.exhausted(made, step);
  }

  // The model of this pass replaces the one kept so far if its loss is under this.
  double bar(int64_t pass) const {
    constexpr double kAny = std::numeric_limits<double>::infinity();
    if (passes || !validated) return finished(pass + 1, 0) ? kAny : -kAny;
    return stopping.best_loss;
  }
  static bool clears(const Quality& quality, double bar) { return quality.loss() < bar; }

  // Takes the figures of a pass that has ended, and says whether to keep its model.
  bool judge(int64_t pass, const Quality& quality, int64_t step) {
    const bool keep = clears(quality, bar(pass));
    if (!passes && validated) stopping.improves(quality.loss(), step);
    if (!quality.tells_models_apart()) stopping.give_up(step);
    return keep;
  }
};

}  // namespace spate
