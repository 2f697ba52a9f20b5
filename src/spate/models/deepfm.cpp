// DeepFM (Guo et al., 2017): a factorisation machine and an MLP that share their embeddings.

#include "spate/models/model.h"

namespace spate {
namespace {

Var deepfm(const Features& x, const Architecture& a) {
  return sum(x.wide) + sum(pairs(x.vectors, a.dim)) +
         tower({x.vectors, x.numbers}, a.hidden, a.prior());
}

}  // namespace

extern const Model kDeepFm = {.name = "deepfm",
                              .uses_vectors = true,
                              .uses_wide = true,
                              .uses_hidden = true,
                              .logits = deepfm};

}  // namespace spate
