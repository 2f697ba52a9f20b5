// A factorisation machine (Rendle, 2010): logistic regression, plus the dot product of the
// embeddings of every pair of fields.

#include "spate/models/model.h"

namespace spate {
namespace {

Var fm(const Features& x, const Architecture& a) {
  return sum(x.wide) + sum(pairs(x.vectors, a.dim)) +
         output_layer("output", {x.numbers}, a.prior());
}

}  // namespace

extern const Model kFm = {.name = "fm", .uses_vectors = true, .uses_wide = true, .logits = fm};

}  // namespace spate
