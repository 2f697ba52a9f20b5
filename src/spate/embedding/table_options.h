// What a table's rows look like, how they learn, and which keys get and keep one.

#pragma once

#include <cstddef>
#include <cstdint>
#include <vector>

#include "spate/base/part.h"
#include "spate/base/units.h"

namespace spate {

// A row's score is shows + click_weight * clicks, where both counts halve every `half_life` steps.
struct EvictionOptions {
  int64_t half_life = 10'000;
  float click_weight = 10;

  // Every `sweep_every` steps, rows go that score less or have been unseen for longer. 0 is off.
  int64_t sweep_every = 1'000;
  float min_score = 0;
  int64_t max_unseen_steps = 0;
};

// The columns in which a row counts its shows and clicks. See click_counts.h.
inline constexpr int64_t kCountFeatures = 2;  // which a model reads
inline constexpr int64_t kCountColumns = kCountFeatures + 5;

struct TableOptions {
  // A row is a vector of `dim` weights and then, if `wide`, the weight of the linear term.
  int64_t dim = 16;
  bool wide = true;

  // A new row's vector is uniform within +-init_scale, and its wide weight is 0.
  uint64_t seed = 0;
  float init_scale = 0.01F;

  // Row-wise AdaGrad: a += mean(g^2); w -= rate * g / sqrt(initial_accumulator + a).
  float rate = 0.05F;
  float initial_accumulator = 1;

  // An L2 penalty for each step. When a row is pushed it learns, and then pays for the steps since
  // it was last pushed.
  float decay = 0;
  // With the chance id_dropout / (id_dropout + shows), a row is pulled as zeros until its next
  // push, whose gradient it ignores. So the model learns to do without rare IDs.
  float id_dropout = 0;

  // By namespace, the sighting at which a key gets its row; 1 for namespaces beyond the list.
  std::vector<int64_t> min_count;
  // Bounds the counts of keys still waiting, as does a sixteenth of `max_bytes`.
  size_t max_candidate_bytes = 64 * kMiB;

  EvictionOptions eviction;
  // Held by evicting the rows of lowest score. 0 is no limit.
  size_t max_bytes = 0;

  // If false, rows hold no counts or optimiser state, and the table can be neither pushed to nor
  // saved.
  bool trainable = true;

  // If it is one of several tables that split the keys, it restores only those that it holds.
  Part part;

  // After its weights, a row has kCountColumns that no gradient moves.
  bool counts = false;
  float click_rate = 0.5F;  // of all rows
  int64_t run = 0;          // differs from that of the run whose table this one continues
  // Rows that are read for the first time cannot have been learnt by heart, so there is neither
  // decay nor dropout in pass 0.
  bool plain_first_pass = false;

  bool regularises(int64_t pass) const { return pass > 0 || !plain_first_pass; }
  int64_t learnt_width() const { return dim + (wide ? 1 : 0); }
  int64_t width() const { return learnt_width() + (counts ? kCountColumns : 0); }
};

// Visits each single value that a server has to be told, under the name that it travels and is
// stored by.
void for_each_option(auto& table, const auto& visit) {
  visit("dim", table.dim);
  visit("wide", table.wide);
  visit("seed", table.seed);
  visit("init_scale", table.init_scale);
  visit("sparse_rate", table.rate);
  visit("initial_accumulator", table.initial_accumulator);
  visit("sparse_decay", table.decay);
  visit("id_dropout", table.id_dropout);
  visit("max_candidate_bytes", table.max_candidate_bytes);
  visit("half_life", table.eviction.half_life);
  visit("click_weight", table.eviction.click_weight);
  visit("sweep_every", table.eviction.sweep_every);
  visit("min_score", table.eviction.min_score);
  visit("max_unseen_steps", table.eviction.max_unseen_steps);
  visit("max_table_bytes", table.max_bytes);
  visit("counts", table.counts);
  visit("click_rate", table.click_rate);
  visit("run", table.run);
  visit("plain_first_pass", table.plain_first_pass);
}

}  // namespace spate
