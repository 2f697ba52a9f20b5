// Carries a model's dense weights over to a schema that has gained columns.

#pragma once

#include <map>
#include <string>
#include <vector>

#include "spate/saved/recipe.h"

namespace spate {

// The weights of what is new start as zeros, so the model starts from about its old scores.
class Widening {
 public:
  // The fields and numbers of `to` start with those of `from`. They may be the same.
  Widening(const Recipe& from, const Recipe& to, const Compute& compute);

  NamedTensors weights(NamedTensors saved) const;
  // An optimiser's, in which a tensor like a weight is named WEIGHT@WHAT.
  NamedTensors state(NamedTensors saved) const;

 private:
  struct Move {
    Shape shape;                         // the new one
    std::vector<int64_t> rows, columns;  // the new place of each old one
  };
  Tensor moved(const Tensor& old, const Move& move) const;

  Allocator& allocator_;
  std::map<std::string, Move> moves_;
  NamedTensors added_;  // the weights that only `to` has, as they start
};

}  // namespace spate
