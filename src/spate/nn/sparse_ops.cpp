#include "spate/nn/sparse_ops.h"

#include "spate/base/error.h"
#include "spate/base/units.h"
#include "spate/nn/by_key.h"

namespace spate {
namespace {

kernel::Pool pool_along(Tape& tape, const Links& links) {
  return {.index = tape.use<int32_t>(links.index.values),
          .offsets = tape.use<int32_t>(links.index.offsets),
          .weights = tape.use<float>(links.weights),
          .lists = links.index.lists()};
}

void pool_backward(Var table, const Cells& cells, int64_t first, int64_t width,
                   std::span<float> gradient) {
  Tape& tape = table.tape();
  const std::optional<Gradient> to = tape.gradient_of(table);
  if (!to) return;
  const Links& uses = cells.by_field.starts ? cells.by_field.rows : cells.uses;
  ensure(uses.index.lists() == table.rows(), "pool's gradient needs the uses of each row");
  // The columns that it leaves alone must not be left as garbage.
  if (!to->accumulate && width < table.columns()) tape.launch(kernel::Fill{to->values});
  kernel::Pool work = pool_along(tape, uses);
  work.in = gradient;
  work.out = from_column(to->values, first);
  work.width = work.in_stride = width;
  work.out_stride = table.columns();
  work.accumulate = to->accumulate;
  if (!cells.by_field.starts) return tape.launch(work);

  // A slice lists each key's rows, so a field's keys read that field's columns of them.
  const auto starts = cells.by_field.starts.host<const int32_t>();
  for (int64_t field = 0; field < cells.fields; ++field) {
    kernel::Pool own = work;
    own.lists = starts[field + 1] - starts[field];
    if (own.size() == 0) continue;
    own.in = gradient.subspan(field * width);
    own.in_stride = cells.fields * width;
    own.offsets = work.offsets.subspan(starts[field], own.lists + 1);
    own.out = work.out.subspan(starts[field] * work.out_stride);
    tape.launch(own);
  }
}

// A sparse matrix times some columns of the operation's input.
Var sparse_product(Operation operation, const Cells& cells, int64_t first, int64_t width) {
  const Var table = operation.inputs.front();
  ensure(first + width <= table.columns(), "cannot pool {} columns from column {} of {}", width,
         first, table.shape());
  ensure(cells.ids.index.lists() == cells.rows * cells.fields,
         "{} rows of {} fields cannot have {} lists of IDs", cells.rows, cells.fields,
         cells.ids.index.lists());
  Tape& tape = table.tape();
  const Var out = tape.record(
      std::move(operation), {cells.rows, cells.fields * width},
      [=](Var, std::span<float> gradient) { pool_backward(table, cells, first, width, gradient); });
  kernel::Pool work = pool_along(tape, cells.ids);
  work.in = from_column(table.values(), first);
  work.out = out.values();
  work.width = work.out_stride = width;
  work.in_stride = table.columns();
  if (cells.by_field.of_row.index.values) {
    tape.defer(out, std::make_shared<Pooling>(table, cells, first, width),
               [=, &tape] { tape.launch(work); });
  } else {
    tape.launch(work);
  }
  return out;
}

Cells one_field(const Links& ids, const Links& uses) { return {ids.index.lists(), 1, ids, uses}; }

int64_t fields_of(Var vectors, int64_t dim) {
  ensure(dim > 0 && vectors.columns() % dim == 0, "{} is not made of vectors of {} values",
         vectors.shape(), dim);
  return vectors.columns() / dim;
}

}  // namespace

Var pool(Var table, const Cells& cells, int64_t first, int64_t width) {
  return sparse_product({"pool", {table}, {{"first", first}, {"width", width}}}, cells, first,
                        width);
}

Var crossed(Tape& tape, const Tensor& table, const Tensor& index, int64_t crosses, int64_t first,
            int64_t width) {
  const Var out = tape.record({"crossed", {}, {{"first", first}, {"width", width}}},
                              {index.size() / crosses, crosses * width}, nullptr);
  const kernel::Floats rows = tape.use<float>(table);
  tape.launch(kernel::Pool{.in = rows.empty() ? rows : rows.subspan(first),
                           .index = tape.use<int32_t>(index),
                           .out = out.values(),
                           .lists = index.size(),
                           .width = width,
                           .in_stride = table.columns(),
                           .out_stride = width});
  return out;
}

Var item_vectors(Var table, const Items& items, int64_t field, int64_t first, int64_t dim) {
  return sparse_product({"item_vectors", {table}, {{"field", field}, {"first", first}}},
                        one_field(items.keys, items.of_key), first, dim);
}

Var for_each_item(Var x, const Items& items, int64_t field) {
  return sparse_product({"for_each_item", {x}, {{"field", field}}},
                        one_field({items.rows.index}, {items.of_row.index}), 0, x.columns());
}

Var pool_items(Var x, const Items& items, int64_t field) {
  return sparse_product({"pool_items", {x}, {{"field", field}}},
                        one_field(items.of_row, items.rows), 0, x.columns());
}

Var pairs(Var vectors, int64_t dim) {
  Tape& tape = vectors.tape();
  const int64_t fields = fields_of(vectors, dim);
  const Pooling* const pooling = vectors.pooling();
  if (pooling != nullptr && pooling->suits_pairs(dim)) return pooling->pairs(vectors);
  const Var out =
      tape.record({"pairs", {vectors}, {{"dim", dim}}}, {vectors.rows(), dim},
                  [=, &tape](Var, std::span<float> gradient) {
                    if (const auto to = tape.gradient_of(vectors)) {
                      tape.launch(kernel::PairsGradient{vectors.values(), gradient, to->values,
                                                        fields, dim, to->accumulate});
                    }
                  });
  tape.launch(kernel::Pairs{vectors.values(), out.values(), fields, dim});
  return out;
}

Var weighted_pairs(Var vectors, Var weights, int64_t dim) {
  Tape& tape = vectors.tape();
  const int64_t fields = fields_of(vectors, dim);
  ensure(weights.shape() == Shape{1, kernel::pairs_among(fields)},
         "the pairs of {} fields cannot have weights {}", fields, weights.shape());
  const Pooling* const pooling = vectors.pooling();
  const bool by_key = pooling != nullptr && pooling->suits_pairs(dim);
  const Var source = by_key ? pooling->table : vectors;
  const int64_t first = by_key ? pooling->first : 0;
  const kernel::CellVectors in = {
      .values = from_column(source.values(), first),
      .index = by_key ? tape.use<int32_t>(pooling->cells.ids.index.values) : kernel::Indices(),
      .fields = fields,
      .dim = dim,
      .stride = by_key ? source.columns() : dim};
  const auto backward = [=, &tape](Var, std::span<float> gradient) {
    tape.launch(kernel::WeightedPairsGradient{
        in, weights.values(), gradient, from_column(tape.gradient(source).values<float>(), first)});
    const std::optional<Gradient> to = tape.gradient_of(weights);
    if (!to) return;
    const int64_t runs = divide_up(vectors.rows(), kernel::PairWeightsGradient::kRun);
    const std::span<float> by_run = tape.scratch(runs * weights.columns());
    tape.launch(kernel::PairWeightsGradient{in, gradient, by_run});
    tape.launch(kernel::BiasGradient{
        .gradient = by_run, .out = to->values, .rows = runs, .accumulate = to->accumulate});
  };
  const Var out = tape.record({"weighted_pairs", {vectors, weights}, {{"dim", dim}}},
                              {vectors.rows(), dim}, backward);
  tape.launch(kernel::WeightedPairs{in, weights.values(), out.values()});
  return out;
}

Var dots(Var vectors, int64_t dim) {
  Tape& tape = vectors.tape();
  const int64_t fields = fields_of(vectors, dim);
  const Var out = tape.record(
      {"dots", {vectors}, {{"dim", dim}}}, {vectors.rows(), kernel::pairs_among(fields)},
      [=, &tape](Var, std::span<float> gradient) {
        if (const auto to = tape.gradient_of(vectors)) {
          tape.launch(kernel::DotsGradient{vectors.values(), gradient, to->values, fields, dim,
                                           to->accumulate});
        }
      });
  tape.launch(kernel::Dots{vectors.values(), out.values(), fields, dim});
  return out;
}

}  // namespace spate
