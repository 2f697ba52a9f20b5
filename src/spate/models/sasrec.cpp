// SASRec (Kang and McAuley, 2018): causal self-attention over a user's events. A learnt bias for
// each distance stands in for positions, so a history may be cut anywhere.

#include <fmt/format.h>

#include <cmath>

#include "spate/models/model.h"
#include "spate/nn/group_ops.h"

namespace spate {
namespace {

// At first an event counts by the inverse of its distance.
Var distance_bias(Tape& tape, const std::string& name, const TowerShape& shape) {
  const auto start = [&] {
    std::vector<float> values(shape.heads * shape.max_history);
    for (int64_t i = 0; float& value : values)
      value = -std::log1p(static_cast<float>(i++ % shape.max_history));
    return values;
  };
  return tape.parameter(name, {shape.heads, shape.max_history}, {.values = start});
}

UserVectors sasrec(const EventFeatures& events, const Architecture& a) {
  const auto drop = [&](Var x) { return dropout(x, a.hidden.dropout); };
  Var x = drop(events.vectors);
  for (int block = 1; block <= a.towers->blocks; ++block) {
    const auto name = [&](std::string_view part) { return fmt::format("block{}/{}", block, part); };
    const Var mixed =
        attention(dense(name("projections"), {normalize(x)}, 3 * a.dim),
                  distance_bias(x.tape(), name("distances"), *a.towers), events.places);
    x = x + drop(dense(name("attended"), {mixed}, a.dim));
    const Var hidden = dense(name("hidden"), {normalize(x)}, 2 * a.dim, Activation::kRelu);
    x = x + drop(dense(name("output"), {hidden}, a.dim));
  }
  return {x};
}

}  // namespace

extern const Model kSasRec = {
    .name = "sasrec", .uses_vectors = true, .user_tower = sasrec, .is_causal = true};

}  // namespace spate
