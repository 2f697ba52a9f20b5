// A model with its dense weights on a device: all of it but the table.

#pragma once

#include "spate/data/batch.h"
#include "spate/embedding/table_options.h"
#include "spate/models/towers.h"

namespace spate {

// The columns of an ID's row: a vector for each member, and then a wide weight for each and
// the counts, if any.
struct RowLayout {
  int64_t dim = 0;
  bool wide = false;
  int64_t members = 1;
  bool counts = false;

  int64_t learnt_width() const { return members * (dim + (wide ? 1 : 0)); }
  int64_t width() const { return learnt_width() + (counts ? kCountColumns : 0); }
  // The columns before the last wide weight, which a table takes for one vector.
  int64_t table_dim() const { return learnt_width() - (wide ? 1 : 0); }
};

inline RowLayout row_layout_of(const Model& model, const Architecture& a) {
  return {model.uses_vectors ? a.dim : 0, model.uses_wide || a.wide, a.members, a.counts};
}

class Network {
 public:
  // Makes the weights, from the seed.
  Network(const Model& model, Architecture architecture, const Compute& compute, uint64_t seed);

  const Compute& compute() const { return compute_; }
  Scope& root() { return root_; }
  Parameters& weights() { return weights_; }
  RowLayout row_layout() const { return row_layout_of(model_, architecture_); }
  const Architecture& architecture() const { return architecture_; }

  // The outputs, [rows, targets], of a batch whose inputs are on the device. `rows` has a row for
  // each of its keys. Of a recommender they are Towers::vectors().
  Var forward(Var rows, const Batch& batch) const {
    return architecture_.towers ? towers(rows, batch).vectors() : combine(members(rows, batch));
  }
  // The same in two steps, since each member learns from a loss of its own. The one that reads
  // the counts, if any, is last.
  std::vector<Var> members(Var rows, const Batch& batch) const;
  Var combine(const std::vector<Var>& members) const;
  // A recommender has these in place of members.
  Towers towers(Var rows, const Batch& batch) const;
  // A batch of no rows, on the device.
  Batch empty_batch() const;

 private:
  // A row's numbers, with each vector among them projected to a field.
  struct Numbers {
    Var plain;
    std::vector<Var> fields;
  };

  Cells cells_of(const Batch& batch) const;
  Var numbers_of(Tape& tape, const Batch& batch) const;
  Numbers project(Var numbers) const;
  Var member(int64_t index, Var rows, Var numbers, const Batch& batch) const;
  Var counts_member(Var rows, Var numbers, const Batch& batch) const;

  Model model_;
  Architecture architecture_;
  Compute compute_;
  Scope root_;
  Parameters weights_;
};

bool all_finite(std::span<const float> values);
// For the outputs of a trained model. Throws Diverged.
void require_finite_scores(std::span<const float> outputs);

}  // namespace spate
