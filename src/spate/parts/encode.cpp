#include "spate/parts/encode.h"

#include "spate/job/run/dataset.h"
#include "spate/saved/model_card.h"

namespace spate {

GraphInputs encode_rows(const std::string& model, const Settings& settings, Observer& observer) {
  const ModelCard trained = ModelCard::of(ModelReader(model), model);
  const Options options =
      settings.options({.input = {.slots = trained.options.options().input.slots}});
  Runtime runtime(options);
  return open_dataset(options.data, options.input, runtime, observer, alone())
      .graph_inputs(trained.schema);
}

}  // namespace spate
