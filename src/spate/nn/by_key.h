// The forms that operations take when their input is a pooling in a slice. They read the keys' rows
// and add to those rows' gradient, so the pooled vectors and their gradient are never made.
//
// Each gives the same result as the plain form, up to rounding.

#pragma once

#include <span>

#include "spate/nn/sparse_ops.h"

namespace spate {

// The arguments of a call of pool().
struct Pooling {
  Var table;
  Cells cells;
  int64_t first;
  int64_t width;

  // Whether a product with that many outputs takes less work by key than cell by cell.
  bool suits_matmul(int64_t outputs) const;
  // Launches `work`, with the pooled vectors as its `a`.
  void matmul(const kernel::Matmul& work) const;
  // Queues the gradients of that product's weight and of the table.
  void matmul_gradient(kernel::Floats weight, kernel::Floats gradient, Gradient to_weight) const;

  bool suits_pairs(int64_t dim) const;
  // pairs() of `vectors`, which this made.
  Var pairs(Var vectors) const;

  // sum() of a pooling that is one column wide.
  Var sum() const;
};

}  // namespace spate
