// DIN (Zhou et al., 2018): a small MLP weighs each item of a history by how it bears on the
// candidate. As in the paper the weights need not sum to 1, so they also say how strong the
// interest is.

#include <fmt/format.h>

#include "spate/models/model.h"

namespace spate {
namespace {

constexpr int kJudgeWidth = 32;

// Vectors start small, and products of them would be too faint to learn from unless normalised.
// An item's weight multiplies the one that it has in the list's own pooling.
Var attend(const std::string& name, const History& history) {
  const Var candidate = history.for_each_item(normalize(history.candidate));
  const Var item = normalize(history.vectors);
  const Var match = candidate * item;
  const Var judged =
      dense(name + "/hidden", {candidate, item, match}, kJudgeWidth, Activation::kRelu);
  const Var weight = output_layer(name, {judged}, 1);
  return history.pool(blend({join({history.vectors, match})}, weight));
}

Var din(const Features& x, const Architecture& a) {
  std::vector<Var> inputs = {x.vectors, x.numbers};
  for (int number = 1; const History& history : x.histories) {
    inputs.push_back(attend(fmt::format("attention{}", number++), history));
  }
  return tower(inputs, a.hidden, a.prior());
}

}  // namespace

extern const Model kDin = {.name = "din",
                           .uses_vectors = true,
                           .uses_hidden = true,
                           .uses_histories = true,
                           .logits = din};

}  // namespace spate
