// What a model is: a function from a batch's features to an output for each row and target.

#pragma once

#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "spate/nn/layers.h"
#include "spate/objectives/objective.h"

namespace spate {

// A field of lists, and a field of single IDs in the same namespace.
struct HistoryFields {
  int64_t list = 0;
  int64_t candidate = 0;
};

// Of a recommender, which has no targets. A row's first fields and numbers describe its item, and
// the others its user and the occasion.
struct TowerShape {
  int64_t item_fields = 1;
  int64_t item_numbers = 0;
  int blocks = 1;  // of self-attention
  int heads = 1;
  int64_t max_history = 50;
  float temperature = 0.1F;  // which divides the cosine of a user and an item
};

struct Architecture {
  int64_t fields = 0;                        // of IDs
  int64_t numbers = 0;                       // normalised numeric inputs
  std::vector<Target> targets = {Target()};  // regression targets come last
  std::vector<HistoryFields> histories;

  int dim = 16;  // of an ID's vector
  Perceptron hidden;
  bool wide = false;  // adds each ID's own weight to the output of a model that has no use for it
  int cross_layers = 2;
  int cross_rank = 0;  // 0 is full rank
  int experts = 4;
  int members = 1;      // copies of the model that share no weight, and whose outputs are averaged
  bool counts = false;  // one more member reads the shows and clicks of the IDs, and of the crosses
  int64_t crosses = 0;
  std::vector<int64_t> distinct;  // about how many IDs each field has; may be empty
  // Runs of the numbers that are each one vector, as their first and their length.
  std::vector<std::pair<int64_t, int64_t>> vectors;
  bool ranks = false;  // its one target is also learnt by the order within each group of rows
  std::optional<TowerShape> towers;

  // How many values the network gives for each row. A recommender is scored for its vectors, and
  // gives only a loss in training.
  int64_t outputs(bool training) const {
    return !towers ? std::ssize(targets) : training ? 1 : dim;
  }

  // The output to start from, in a model of one target.
  float prior() const { return targets.front().prior(); }
  // The field of each history's list.
  std::vector<int64_t> history_fields() const;
};

// A list, unpooled.
struct History {
  Var candidate;  // [rows, dim]
  Var vectors;    // [items, dim]
  const Items& items;
  int64_t field;

  // [rows, n] -> [items, n], and back.
  Var for_each_item(Var x) const { return spate::for_each_item(x, items, field); }
  Var pool(Var x) const { return pool_items(x, items, field); }
};

// A part that the model does not use is empty, or has no columns.
struct Features {
  Var vectors;  // [rows, fields * dim], and then a field for each of Architecture::vectors
  Var wide;     // [rows, fields]: each ID's own weight
  Var numbers;  // [rows, numbers]
  std::vector<History> histories;
};

// Users' events, in a group for each.
struct EventFeatures {
  Var vectors;           // [events, dim]
  const Tensor& places;  // as in BatchInputs
  int64_t groups = 0;
};

// Their lengths do not matter. A causal tower gives only the first.
struct UserVectors {
  // [events, dim]: of a causal tower, the user after each event, who predicts the next. Of another,
  // the user without each event, who predicts that one.
  Var by_event;
  std::optional<Var> by_group;  // [groups, dim]: the user after all of them
};

struct Model {
  std::string_view name;
  bool uses_vectors = false;  // these two decide what a row of the table holds
  bool uses_wide = false;
  bool uses_hidden = false;     // hidden layers get a lower default rate, and members
  bool uses_histories = false;  // then input without one is refused
  bool uses_counts = false;     // by default, for a small input
  bool many_targets = false;    // otherwise several are refused
  Var (*logits)(const Features& x, const Architecture& a) = nullptr;  // -> [rows, targets]

  // A recommender has this in place of `logits`.
  UserVectors (*user_tower)(const EventFeatures& x, const Architecture& a) = nullptr;
  bool is_causal = false;
};

// Of the models that score rows, and of those that recommend.
std::vector<std::string> model_names();
std::vector<std::string> recommender_names();
// Throws InputError if there is none of that name.
const Model& find_model(std::string_view name);

}  // namespace spate
