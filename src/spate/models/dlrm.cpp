// DLRM (Naumov et al., 2019): the numbers become one more embedding, and an MLP reads that
// embedding and the dot product of every pair.

#include "spate/models/model.h"

namespace spate {
namespace {

Var dlrm(const Features& x, const Architecture& a) {
  // The IDs' embeddings start near zero, where their products with each other have no gradient to
  // speak of. This one starts near one.
  const Var numbers = dense("bottom", perceptron("bottom", {x.numbers}, {{4 * a.dim}}), a.dim,
                            Activation::kNone, /*bias=*/1);
  return tower({numbers, dots(join({x.vectors, numbers}), a.dim)}, a.hidden, a.prior());
}

}  // namespace

extern const Model kDlrm = {
    .name = "dlrm", .uses_vectors = true, .uses_hidden = true, .logits = dlrm};

}  // namespace spate
