// DCN-v2 (Wang et al., 2021): layers that each multiply the features by a mixture of the last
// layer's, beside an MLP.

#include <fmt/format.h>

#include "spate/models/model.h"

namespace spate {
namespace {

Var dcn(const Features& x, const Architecture& a) {
  const Var first = join({x.vectors, x.numbers});
  Var crossed = first;
  for (int layer = 1; layer <= a.cross_layers; ++layer) {
    const std::string name = fmt::format("cross{}", layer);
    const Var narrow = a.cross_rank > 0 ? dense(name + "/down", {crossed}, a.cross_rank) : crossed;
    crossed = first * dense(name, {narrow}, first.columns()) + crossed;
  }
  std::vector<Var> both = perceptron("hidden", {first}, a.hidden);
  both.push_back(crossed);
  return output_layer("output", both, a.prior());
}

}  // namespace

extern const Model kDcn = {.name = "dcn", .uses_vectors = true, .uses_hidden = true, .logits = dcn};

}  // namespace spate
