// The differentiable operations on the rows of IDs, and on the vectors of fields.

#pragma once

#include "spate/nn/tape.h"

namespace spate {

// Which rows of a table each field of each example refers to. A cell is one field of one example.
struct Cells {
  int64_t rows = 0;
  int64_t fields = 0;
  Links ids;         // for each cell, its rows of the table
  Links uses;        // the transpose, which only the gradient needs
  ByField by_field;  // optional
};

// For each cell, the weighted sum of its rows of `table`, over `width` columns from `first`.
// -> [rows, fields * width]
Var pool(Var table, const Cells& cells, int64_t first, int64_t width);

// For each crossed ID, `width` columns of its row of the table from `first`. They get no gradient.
// `index` is [rows * crosses]. -> [rows, crosses * width]
Var crossed(Tape& tape, const Tensor& table, const Tensor& index, int64_t crosses, int64_t first,
            int64_t width);

// These three work on the items of the list in one field, with a row for each item.
//
// Their vectors, which are `dim` columns of `table` from `first`. -> [items, dim]
Var item_vectors(Var table, const Items& items, int64_t field, int64_t first, int64_t dim);
// Each example's row, once for each of its items. [rows, n] -> [items, n]
Var for_each_item(Var x, const Items& items, int64_t field);
// The sum over each example's items, with the weights of its pooling. [items, n] -> [rows, n]
Var pool_items(Var x, const Items& items, int64_t field);

// The elementwise products of all pairs of fields, summed. [rows, fields * dim] -> [rows, dim]
Var pairs(Var vectors, int64_t dim);
// The same, with each pair times its weight. Those are [1, pairs], in the order of dots().
Var weighted_pairs(Var vectors, Var weights, int64_t dim);
// The dot product of each pair of fields f > g, ordered by f and then by g.
// [rows, fields * dim] -> [rows, fields * (fields - 1) / 2]
Var dots(Var vectors, int64_t dim);

}  // namespace spate
