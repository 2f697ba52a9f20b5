// DCN-v2 (Wang et al., 2021): layers that each multiply the features by a mixture of the last
// layer's, beside an MLP.

#include <fmt/format.h>

#include "spate/models/model.h"

namespace spate {
namespace {

Var dcn(const Features& x, const Architecture& a) {
  const std::vector<Var> features = {x.vectors, x.numbers};
  const Var first = join(features);
  Var crossed = first;
  for (int layer = 1; layer <= a.cross_layers; ++layer) {
    const std::string name = fmt::format("cross{}", layer);
    std::vector<Var> last = layer == 1 ? features : std::vector{crossed};
    if (a.cross_rank > 0) last = {dense(name + "/down", last, a.cross_rank)};
    crossed = first * dense(name, last, first.columns()) + crossed;
  }
  std::vector<Var> both = perceptron("hidden", features, a.hidden);
  both.push_back(crossed);
  return output_layer("output", both, a.prior());
}

}  // namespace

extern const Model kDcn = {.name = "dcn", .uses_vectors = true, .uses_hidden = true, .logits = dcn};

}  // namespace spate
