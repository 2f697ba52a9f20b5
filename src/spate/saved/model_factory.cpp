#include "spate/saved/model_factory.h"

#include <cmath>

#include "spate/io/input/schema.h"

namespace spate {
namespace {

// Every field's frequent rows correct a batch's common error, each as if it were alone, and so does
// every step that is under way. Undamped, they overshoot, and AdaGrad then slows those rows for
// good.
constexpr float kAsyncDamping = 0.875F;

Precision precision_of(std::string_view name, const Kernels& kernels) {
  if (name == "bf16" || (name == "auto" && kernels.has_bf16())) return Precision::kBf16;
  return name == "tf32" ? Precision::kTf32 : Precision::kFp32;
}

}  // namespace

Architecture architecture_of(const Schema& schema, const Options& options) {
  std::vector<HistoryFields> histories;
  for (const auto& [list, candidate] : schema.histories()) histories.push_back({list, candidate});
  return {.fields = schema.fields(),
          .numbers = schema.numbers(),
          .targets = schema.targets,
          .histories = std::move(histories),
          .dim = options.dim,
          .hidden = {options.hidden, options.layer_norm, options.dropout},
          .wide = options.wide,
          .cross_layers = options.cross_layers,
          .cross_rank = options.cross_rank,
          .experts = options.experts,
          .members = std::max(options.members, 1)};
}

// Keeping a share R of the negatives raised the odds of a click by 1 / R.
float logit_offset_of(const Options& options) {
  return static_cast<float>(std::log(options.negative_rate));
}

Replica::Replica(const Compute& compute, const Schema& schema, const Options& options,
                 Embeddings& rows, Communicator& ranks, const std::stop_token& stop, Tracer* tracer)
    : network(find_model(options.model), architecture_of(schema, options), compute, options.seed),
      group(ranks),
      stepper(network, rows, group,
              {.precision = precision_of(options.precision, compute.kernels),
               .logit_offset = logit_offset_of(options),
               .common_error_damping = options.mode == "async" ? kAsyncDamping : 0,
               .seed = static_cast<uint64_t>(options.seed),
               .scopes = options.scopes,
               .stop = stop},
              tracer) {}

NamedTensors first_weights(const Compute& compute, const Schema& schema, const Options& options) {
  return Network(find_model(options.model), architecture_of(schema, options), compute, options.seed)
      .weights()
      .save();
}

}  // namespace spate
