// The forms that operations take when their input is a pooling in a slice. They read the keys' rows
// and add to those rows' gradient, so the pooled vectors and their gradient are never made.
//
// Each gives the same result as the plain form, up to rounding.
//
// Pooling is linear, so a layer can multiply each distinct key's row once, and pool the products.
// Backward, it sums its output's gradient over each key's rows, and takes the gradients of the key
// and of the weight from that sum. A layer goes by key if suits_matmul(), pairs() unless the batch
// has lists, and sum() always. Any other operation, join() among them, has the vectors pooled when
// it first reads them. So no model has to know.
//
// Keys are distinct within a slice, and not within the batch. That multiplies a few more of them,
// but no thread reads another's products, which for a wide layer are far larger than its cache.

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
