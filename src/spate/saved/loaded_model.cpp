#include "spate/saved/loaded_model.h"

#include "spate/kernels/cpu/cpu_backend.h"
#include "spate/saved/model_factory.h"

namespace spate {

LoadedModel::LoadedModel(const ModelReader& saved, const std::string& folder, TaskPool& pool,
                         const std::stop_token& stop)
    : card_(ModelCard::of(saved, folder)),
      options_(card_.options.options()),
      logit_offset_(logit_offset_of(options_)),
      backend_(open_cpu()),
      stream_(backend_->device().make_stream("compute")),
      kernels_(backend_->make_kernels({*stream_, allocator_, pool})),
      network_(find_model(options_.model), architecture_of(schema(), options_),
               {backend_->device(), allocator_, *stream_, *kernels_}, options_.seed),
      table_({.dim = network_.row_layout().table_dim(),
              .wide = network_.row_layout().wide,
              .trainable = false},
             allocator_, pool) {
  network_.weights().restore(saved.dense(allocator_));
  saved.load_table(table_, allocator_, pool, stop);
}

}  // namespace spate
