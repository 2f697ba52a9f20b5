// MMoE (Ma et al., 2018): MLPs that all targets share, which a gate for each target blends
// for that target's own layers.

#include <fmt/format.h>

#include "spate/models/model.h"

namespace spate {
namespace {

Var mmoe(const Features& x, const Architecture& a) {
  // The last hidden layer is each target's own, unless it is the only one.
  Perceptron shared = a.hidden;
  Perceptron own = a.hidden;
  if (shared.widths.size() > 1) shared.widths.pop_back();
  own.widths.erase(own.widths.begin(), own.widths.begin() + std::ssize(shared.widths));

  const std::vector<Var> all = {x.vectors, x.numbers};
  std::vector<Var> experts;
  for (int number = 1; number <= a.experts; ++number) {
    experts.push_back(perceptron(fmt::format("expert{}/hidden", number), all, shared).front());
  }
  std::vector<Var> outputs;
  for (int number = 1; const Target& target : a.targets) {
    const std::string name = fmt::format("target{}/", number++);
    const Var blended = blend(experts, softmax(dense(name + "gate", all, a.experts)));
    outputs.push_back(
        output_layer(name + "output", perceptron(name + "hidden", {blended}, own), target.prior()));
  }
  return join(outputs);
}

}  // namespace

extern const Model kMmoe = {.name = "mmoe",
                            .uses_vectors = true,
                            .uses_hidden = true,
                            .many_targets = true,
                            .logits = mmoe};

}  // namespace spate
