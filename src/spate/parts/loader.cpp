#include "spate/parts/loader.h"

#include "spate/base/random.h"
#include "spate/job/run/open.h"
#include "spate/saved/model_card.h"

namespace spate {

Loader::Loader(const Settings& settings, const std::optional<Schema>& stored, bool labelled,
               int ranks, Observer& observer)
    : options_(settings.options()),
      runtime_(std::make_shared<Runtime>(options_)),
      data_(open_dataset(options_.data, options_.input, *runtime_, observer, alone())),
      schema_(stored ? data_.continue_schema(*stored)
                     : data_.infer_schema(labelled ? LabelNeed::kRequired : LabelNeed::kOptional)) {
  schema_.crosses.clear();  // their keys are of use only to a model's counts
  order_ = {.seed = static_cast<uint64_t>(options_.seed),
            .shuffle = options_.shuffle != "none",
            .weight_unit = schema_.mean_weight};
  order_.batch_size = options_.batch_size.value_or(order_.batch_size) * ranks;
  rows_ = labelled ? data_.training_rows(schema_, order_)
                   : data_.rows_to_score(schema_, order_.batch_size);
  buffered_ = runtime_->buffer(*rows_);
}

uint64_t Loader::order_digest() {
  return hash_of(hash_of(data_.fingerprint(), order_.batch_size),
                 order_.shuffle ? order_.seed + 1 : 0);
}

std::optional<Batch> Loader::next() {
  std::optional<Batch> batch = buffered_->next();
  while (batch && batch->rows == 0) batch = buffered_->next();
  return batch;
}

GraphInputs encode_rows(const std::string& model, const Settings& settings, Observer& observer) {
  const ModelCard trained = ModelCard::of(open_model(model, settings), model);
  const Options options =
      settings.options({.input = {.slots = trained.options.options().input.slots}});
  Runtime runtime(options);
  return open_dataset(options.data, options.input, runtime, observer, alone())
      .graph_inputs(trained.schema);
}

}  // namespace spate
