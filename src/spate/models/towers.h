// What every recommender shares: the item's tower, the input of the user's, and the loss.
//
// A user has no row in the table. So new users need no training, the table does not grow with them,
// and a model holds nothing of them.

#pragma once

#include "spate/data/batch.h"
#include "spate/models/model.h"

namespace spate {

class Towers {
 public:
  // `vectors` is [rows, fields * dim]. The arguments must outlive it.
  Towers(const Model& model, const Architecture& architecture, Var vectors, Var numbers,
         const Batch& batch);

  // Of length 1, for a batch of events alone or of items alone: the user as of each, or the item.
  Var vectors() const;
  // The sampled softmax of each event. -> [events, 1]
  Var loss() const;

 private:
  const Architecture& architecture_;
  const Batch& batch_;
  Var items_;  // of every row, with a mean of 0 and a variance of 1
  Var taken_;  // those of the events
  UserVectors users_;
};

}  // namespace spate
