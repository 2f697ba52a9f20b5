// Trains a model of your own on a file: own_model FILE LABEL

#include <fmt/format.h>

#include "spate/embedding/table.h"
#include "spate/io/input/dataset.h"
#include "spate/kernels/cpu/cpu_backend.h"
#include "spate/nn/optimizer.h"
#include "spate/train/trainer.h"

using namespace spate;

// A neural factorisation machine: an MLP over the summed products of all pairs of embeddings.
static Var nfm(const Features& x, const Architecture& a) {
  return sum(x.wide) + tower({pairs(x.vectors, a.dim), x.numbers}, a.hidden, a.prior());
}

int main(int count, char** arguments) try {
  if (count != 3) throw std::invalid_argument("usage: own_model FILE LABEL");
  const auto cpu = open_cpu();
  Allocator allocator;
  TaskPool pool(available_cores());
  const auto stream = cpu->device().make_stream("compute");
  const auto kernels = cpu->make_kernels({*stream, allocator, pool});
  const Compute compute = {cpu->device(), allocator, *stream, *kernels};

  Dataset data({arguments[1]}, {.label = {arguments[2]}}, allocator, pool);
  const Schema schema = data.infer_schema();
  const TrainingOrder order = {.batch_size = 256, .hold_out = true};

  const Model model = {
      .name = "nfm", .uses_vectors = true, .uses_wide = true, .uses_hidden = true, .logits = nfm};
  const Architecture shape = {.fields = schema.fields(),
                              .numbers = schema.numbers(),
                              .targets = schema.targets,
                              .dim = 16,
                              .hidden = {{64}}};
  Network network(model, shape, compute, /*seed=*/0);
  Table table({.dim = shape.dim}, allocator, pool);
  Optimizer adam(compute, network.root(), network.weights(), {.batch_size = order.batch_size});

  RankGroup by_itself;
  Stepper stepper(network, table, by_itself);
  Trainer(stepper, adam, by_itself, allocator, {.passes = 2})
      .run(*data.training_rows(schema, order), data.held_out_rows(schema, order).get(),
           {.after_pass = [](const PassResult& pass) {
             fmt::println("AUC {:.3f}", pass.quality.auc.value_or(0));
           }});
} catch (const std::exception& error) {
  fmt::println(stderr, "{}", error.what());
  return 1;
}
