// A model's options with nothing left open, in the form that its network, table and optimiser take
// them. Training makes it from what the plan decides, and loading from what the card records of
// that.

#pragma once

#include <string>

#include "spate/config/options.h"
#include "spate/embedding/table_options.h"
#include "spate/models/network.h"
#include "spate/nn/optimizer.h"
#include "spate/train/annealing.h"

namespace spate {

struct Schema;

struct Recipe {
  // What the options leave open has the default of its part.
  static Recipe of(const Schema& schema, const Options& options);

  // Its weights have learnt nothing yet.
  Network network(const Compute& compute) const { return {model, architecture, compute, seed}; }

  Model model;
  Architecture architecture;
  TableOptions table;  // the whole of it, to train
  OptimizerOptions optimizer;
  float damping = 0;  // of the common error
  Annealing annealing;
  uint64_t seed = 0;
  std::string precision;
  float logit_offset = 0;  // turns the model's outputs into those of real traffic
};

}  // namespace spate
