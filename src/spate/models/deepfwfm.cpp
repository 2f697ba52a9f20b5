// DeepFwFM (Deng et al., 2021): DeepFM with a learnt weight for each pair of fields, so that the
// many pairs that say nothing do not drown one that matters.

#include <algorithm>
#include <cmath>

#include "spate/models/model.h"

namespace spate {
namespace {

// Adam moves a weight by about its rate in a step, and these have much further to go than the
// MLP's.
constexpr float kPairGain = 30;

// The weights start with one length, however many they are. Fields of many IDs get most of it: each
// of their rows has few steps in which to find an interaction.
std::vector<float> first_pair_weights(int64_t fields, const Architecture& a) {
  constexpr float kLength = 4;
  constexpr int64_t kManyIds = 1000;
  const auto ids = [&](int64_t field) {
    const int64_t distinct = field < std::ssize(a.distinct) ? a.distinct[field] : kManyIds;
    return static_cast<float>(std::clamp<int64_t>(distinct, 1, kManyIds));
  };
  std::vector<float> weights;
  float squares = 0;
  for (int64_t f = 0; f < fields; ++f) {
    for (int64_t g = 0; g < f; ++g) {
      weights.push_back(std::sqrt(ids(f) * ids(g)));
      squares += ids(f) * ids(g);
    }
  }
  for (float& weight : weights) weight *= kLength / kPairGain / std::sqrt(squares);
  return weights;
}

Var deepfwfm(const Features& x, const Architecture& a) {
  const int64_t fields = x.vectors.columns() / a.dim;
  const Var weights =
      x.vectors.tape().parameter("pairs/weight", {1, kernel::pairs_among(fields)},
                                 {.values = [&] { return first_pair_weights(fields, a); }});
  return sum(x.wide) + sum(weighted_pairs(x.vectors, kPairGain * weights, a.dim)) +
         tower({x.vectors, x.numbers}, a.hidden, a.prior());
}

}  // namespace

extern const Model kDeepFwFm = {.name = "deepfwfm",
                                .uses_vectors = true,
                                .uses_wide = true,
                                .uses_hidden = true,
                                .uses_counts = true,
                                .logits = deepfwfm};

}  // namespace spate
