#include "spate/nn/by_key.h"

namespace spate {
namespace {

// From the pooling's first column. Many operations add to some columns each, so it starts as zeros.
std::span<float> table_gradient(const Pooling& pooling) {
  Tape& tape = pooling.table.tape();
  return from_column(tape.gradient(pooling.table).values<float>(), pooling.first);
}

}  // namespace

// Costs are in multiplications for each output. Adding a key's product to a row costs about two,
// and so does storing it.
bool Pooling::suits_matmul(int64_t outputs) const {
  constexpr int64_t kMove = 2;
  const bool bf16 = table.tape().rounds_to_bf16() && outputs >= kernel::kThinnestBf16;
  const int64_t by_key = table.rows() * (width + kMove) + cells.ids.index.values.size() * kMove;
  return table.rows() > 0 && static_cast<double>(by_key) * (bf16 ? kernel::kBf16Speedup : 1) <
                                 static_cast<double>(cells.rows * cells.fields * width);
}

void Pooling::matmul(const kernel::Matmul& work) const {
  Tape& tape = table.tape();
  tape.launch(kernel::PooledMatmul{.vectors = from_column(table.values(), first),
                                   .starts = tape.use<int32_t>(cells.by_field.starts),
                                   .index = tape.use<int32_t>(cells.ids.index.values),
                                   .offsets = tape.use<int32_t>(cells.ids.index.offsets),
                                   .weights = tape.use<float>(cells.ids.weights),
                                   .weight = work.b,
                                   .bias = work.bias,
                                   .out = work.out,
                                   .n = work.n,
                                   .dim = width,
                                   .stride = table.columns(),
                                   .accumulate = work.accumulate,
                                   .relu = work.relu});
}

void Pooling::matmul_gradient(kernel::Floats weight, kernel::Floats gradient,
                              Gradient to_weight) const {
  Tape& tape = table.tape();
  const Links& rows = cells.by_field.rows;
  tape.launch(kernel::PooledMatmulGradient{.vectors = from_column(table.values(), first),
                                           .starts = tape.use<int32_t>(cells.by_field.starts),
                                           .rows = tape.use<int32_t>(rows.index.values),
                                           .offsets = tape.use<int32_t>(rows.index.offsets),
                                           .weights = tape.use<float>(rows.weights),
                                           .weight = weight,
                                           .gradient = gradient,
                                           .to_vectors = table_gradient(*this),
                                           .to_weight = to_weight.values,
                                           .n = std::ssize(gradient) / cells.rows,
                                           .dim = width,
                                           .stride = table.columns(),
                                           .accumulate = to_weight.accumulate});
}

// A list's square is not the sum of its keys' squares.
bool Pooling::suits_pairs(int64_t dim) const {
  return dim == width && !cells.ids.index.offsets && !cells.ids.weights;
}

Var Pooling::pairs(Var vectors) const {
  Tape& tape = table.tape();
  const kernel::Floats rows = from_column(table.values(), first);
  const kernel::Indices index = tape.use<int32_t>(cells.ids.index.values);
  const std::span<float> sums = tape.scratch(cells.rows * width);
  const Var out = tape.record(
      {"pairs", {vectors}, {{"dim", width}}}, {cells.rows, width},
      [=, this, &tape](Var, std::span<float> gradient) {
        tape.launch(kernel::PooledPairsGradient{rows, index, sums, gradient, table_gradient(*this),
                                                cells.fields, width, table.columns()});
      });
  tape.launch(
      kernel::PooledPairs{rows, index, out.values(), sums, cells.fields, width, table.columns()});
  return out;
}

Var Pooling::sum() const {
  return pool(table, {cells.rows, 1, cells.by_field.of_row, cells.by_field.rows}, first, 1);
}

}  // namespace spate
