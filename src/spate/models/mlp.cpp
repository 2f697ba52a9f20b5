// An MLP over the IDs' embeddings and the numbers.

#include "spate/models/model.h"

namespace spate {
namespace {

Var mlp(const Features& x, const Architecture& a) {
  return tower({x.vectors, x.numbers}, a.hidden, a.prior());
}

}  // namespace

extern const Model kMlp = {.name = "mlp", .uses_vectors = true, .uses_hidden = true, .logits = mlp};

}  // namespace spate
