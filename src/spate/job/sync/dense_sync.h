// The update of dense weights that a job's options and ranks call for.

#pragma once

#include <memory>
#include <optional>

#include "spate/allreduce/dgc_update.h"
#include "spate/job/observer.h"
#include "spate/job/run/runtime.h"
#include "spate/models/network.h"

namespace spate {

class DenseSync {
 public:
  DenseSync(Runtime& runtime, Network& network, const Options& options,
            const OptimizerOptions& rule, Observer& observer);

  DenseUpdate& update();
  int64_t bytes_sent() const { return exchange_ ? exchange_->bytes_sent() : 0; }

 private:
  Optimizer optimizer_;
  std::unique_ptr<Exchange> exchange_;
  std::optional<AllReduceUpdate> all_reduce_;
  std::optional<DgcUpdate> dgc_;
};

}  // namespace spate
