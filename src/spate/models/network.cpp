#include "spate/models/network.h"

#include <algorithm>
#include <cmath>

#include "spate/base/error.h"
#include "spate/scope/scope_monitor.h"

namespace spate {

Network::Network(const Model& model, Architecture architecture, const Compute& compute,
                 uint64_t seed)
    : model_(model),
      architecture_(std::move(architecture)),
      compute_(compute),
      weights_(compute, root_, seed) {
  // A model declares its weights by using them, so one step over no rows makes them all.
  ScopeMonitor(root_, {&compute.stream}).run([&](Scope& scope) {
    Tape tape(compute_, scope, weights_, Precision::kFp32);
    forward(tape.constant(compute_.empty({0, row_layout().width()})), empty_batch());
  });
}

std::vector<Var> Network::members(Var rows, const Batch& batch) const {
  Tape& tape = rows.tape();
  const Var numbers = numbers_of(tape, batch);
  std::vector<Var> outputs;
  for (int64_t index = 0; index < architecture_.members; ++index) {
    if (index > 0) tape.set_prefix(fmt::format("member{}/", index + 1));
    outputs.push_back(member(index, rows, numbers, batch));
  }
  if (architecture_.counts) {
    tape.set_prefix("counts/");
    outputs.push_back(counts_member(rows, numbers, batch));
  }
  tape.set_prefix("");
  return outputs;
}

Var Network::combine(const std::vector<Var>& members) const {
  Tape& tape = members.front().tape();
  if (!architecture_.counts) return tape.name(mean(members), "logits");
  constexpr float kShareOfCounts = 0.7F;
  const Var others = mean({members.begin(), members.end() - 1});
  return tape.name(kShareOfCounts * members.back() + (1 - kShareOfCounts) * others, "logits");
}

Towers Network::towers(Var rows, const Batch& batch) const {
  const Var numbers = numbers_of(rows.tape(), batch);
  return {model_, architecture_, pool(rows, cells_of(batch), 0, architecture_.dim), numbers, batch};
}

Var Network::numbers_of(Tape& tape, const Batch& batch) const {
  return tape.constant(batch.inputs.numbers.reshape({batch.rows, architecture_.numbers}));
}

Cells Network::cells_of(const Batch& batch) const {
  return {batch.rows, architecture_.fields, batch.inputs.ids, batch.inputs.uses,
          batch.inputs.by_field};
}

Network::Numbers Network::project(Var numbers) const {
  if (architecture_.vectors.empty() || !model_.uses_vectors) return {numbers};
  constexpr float kScale = 0.1F;  // which starts it about as long as a trained embedding
  std::vector<Var> plain, fields;
  int64_t done = 0;
  for (const auto& [first, length] : architecture_.vectors) {
    plain.push_back(slice(numbers, done, first - done));
    const std::string name = fmt::format("projection{}", plain.size());
    fields.push_back(kScale * dense(name, {slice(numbers, first, length)}, architecture_.dim));
    done = first + length;
  }
  plain.push_back(slice(numbers, done, numbers.columns() - done));
  return {join(plain), fields};
}

// It reads no embedding, since those fit the rows that it has to learn from too well.
Var Network::counts_member(Var rows, Var numbers, const Batch& batch) const {
  const int64_t first = row_layout().learnt_width();
  const Numbers own = project(numbers);
  std::vector<Var> inputs = {pool(rows, cells_of(batch), first, kCountFeatures), own.plain};
  if (architecture_.crosses > 0) {
    const Tensor table = batch.inputs.all_rows ? batch.inputs.all_rows : rows.tensor();
    inputs.push_back(crossed(rows.tape(), table, batch.inputs.crosses, architecture_.crosses, first,
                             kCountFeatures));
  }
  inputs.insert(inputs.end(), own.fields.begin(), own.fields.end());
  return tower(inputs, architecture_.hidden, architecture_.prior());
}

Var Network::member(int64_t index, Var rows, Var numbers, const Batch& batch) const {
  Tape& tape = rows.tape();
  const RowLayout layout = row_layout();
  const int64_t vector = index * layout.dim;
  const int64_t wide = layout.members * layout.dim + (layout.wide ? index : 0);
  const Cells cells = cells_of(batch);
  auto [plain, fields] = project(numbers);
  fields.insert(fields.begin(), tape.name(pool(rows, cells, vector, layout.dim), "vectors"));
  Features features = {.vectors = fields.size() == 1 ? fields.front() : join(fields),
                       .wide = tape.name(pool(rows, cells, wide, layout.wide ? 1 : 0), "wide"),
                       .numbers = plain};
  for (size_t i = 0; model_.uses_histories && i < architecture_.histories.size(); ++i) {
    const auto [list, candidate] = architecture_.histories[i];
    const Items& items = batch.inputs.histories.at(i);
    features.histories.push_back({slice(features.vectors, candidate * layout.dim, layout.dim),
                                  item_vectors(rows, items, list, vector, layout.dim), items,
                                  list});
  }
  Var logits = model_.logits(features, architecture_);
  if (layout.wide && !model_.uses_wide) logits = logits + sum(features.wide);
  const Shape wanted = {batch.rows, std::ssize(architecture_.targets)};
  ensure(logits.shape() == wanted, "the model {} gave {} in place of {}", model_.name,
         logits.shape(), wanted);
  return logits;
}

Batch Network::empty_batch() const {
  return {.inputs = {.numbers = compute_.empty({0, architecture_.numbers}),
                     .histories = std::vector<Items>(architecture_.histories.size()),
                     .labels = compute_.empty({0})}};
}

// It has no early exit, so it is vectorised.
bool all_finite(std::span<const float> values) {
  return std::ranges::count_if(values, [](float value) { return !std::isfinite(value); }) == 0;
}

void require_finite_scores(std::span<const float> outputs) {
  if (!all_finite(outputs))
    throw Diverged("the model gives a score that is not finite. Train it with a smaller --lr.");
}

}  // namespace spate
