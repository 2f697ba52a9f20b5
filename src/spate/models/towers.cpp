#include "spate/models/towers.h"

#include <algorithm>
#include <cmath>

#include "spate/nn/group_ops.h"

namespace spate {
namespace {

// A run of columns.
struct ColumnRun {
  int64_t first, count;
};

// The sum of some fields' vectors and of a projection of some numbers. Nothing if there are none.
std::optional<Var> embed(const std::string& name, Var vectors, ColumnRun fields, Var numbers,
                         ColumnRun values, int64_t dim) {
  constexpr float kScale = 0.1F;  // which starts a projection about as long as an embedding
  std::vector<Var> terms;
  for (int64_t field = fields.first; field < fields.first + fields.count; ++field)
    terms.push_back(vectors.columns() == dim ? vectors : slice(vectors, field * dim, dim));
  if (values.count > 0)
    terms.push_back(kScale * dense(name, {slice(numbers, values.first, values.count)}, dim));
  return std::ranges::fold_left_first(terms, std::plus());
}

Var item_tower(const Architecture& a, Var vectors, Var numbers) {
  const Var sum = *embed("item_numbers", vectors, {0, a.towers->item_fields}, numbers,
                         {0, a.towers->item_numbers}, a.dim);
  return vectors.tape().name(normalize(sum), "items");
}

UserVectors user_tower(const Model& model, const Architecture& a, Var taken, Var vectors,
                       Var numbers, const Batch& batch) {
  const TowerShape& shape = *a.towers;
  const std::optional<Var> context =
      embed("user_numbers", vectors, {shape.item_fields, a.fields - shape.item_fields}, numbers,
            {shape.item_numbers, a.numbers - shape.item_numbers}, a.dim);
  int64_t groups = 0;
  for (const EventBlock& block : batch.blocks) groups += block.groups;
  return model.user_tower(
      {context ? taken + events_of(*context, batch.blocks) : taken, batch.inputs.places, groups},
      a);
}

}  // namespace

Towers::Towers(const Model& model, const Architecture& architecture, Var vectors, Var numbers,
               const Batch& batch)
    : architecture_(architecture),
      batch_(batch),
      items_(item_tower(architecture, vectors, numbers)),
      taken_(events_of(items_, batch.blocks)),
      users_(user_tower(model, architecture, taken_, vectors, numbers, batch)) {}

Var Towers::vectors() const {
  const float scale = 1 / std::sqrt(static_cast<float>(architecture_.dim));
  if (batch_.examples() < batch_.rows) return scale * items_;
  return scale * normalize(users_.by_group ? for_each_member(*users_.by_group, batch_.inputs.places)
                                           : users_.by_event);
}

// The cross-entropy of a softmax is the log loss of the positive's logit less the negatives'
// partition. Users who lack one event of a group are much alike, so they share the partition of the
// whole group, which saves most of the products.
Var Towers::loss() const {
  const BatchInputs& inputs = batch_.inputs;
  const float scale =
      1 / (static_cast<float>(architecture_.dim) * architecture_.towers->temperature);
  const bool by_group = users_.by_group.has_value();
  const Var users = normalize(users_.by_event);
  const Var partition =
      log_partition(scale * (by_group ? normalize(*users_.by_group) : users), items_,
                    {batch_.blocks, inputs.places, inputs.twins, inputs.corrections, by_group});
  const Var positives =
      scale * row_dots(users, by_group ? taken_ : events_of(items_, batch_.blocks, /*next=*/true));
  const auto of_events = [&](const Tensor& all) {
    return events_of(items_.tape().constant(all), batch_.blocks).tensor();
  };
  return pointwise_loss(
      kernel::Pointwise::kLogistic,
      positives - (by_group ? for_each_member(partition, inputs.places) : partition),
      of_events(inputs.labels), of_events(inputs.weights));
}

}  // namespace spate
