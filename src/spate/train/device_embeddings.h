// The seam through which a step gets the rows of its IDs as a tensor on its device, and gives back
// their gradients.

#pragma once

#include <cstdint>

#include "spate/data/batch.h"
#include "spate/embedding/embeddings.h"
#include "spate/scope/scope.h"

namespace spate {

inline KeyCounts counts_of(const BatchKeys& keys, float rate_scale = 1) {
  return {keys.keys.host<uint64_t>(),
          keys.spaces.host<uint16_t>(),
          keys.shows.host<float>(),
          keys.clicks.host<float>(),
          keys.grouped,
          rate_scale};
}

// In scoring, a key without a row reads as zeros. See Embeddings.
enum class Use { kTraining, kScoring };

// A step makes these calls in order, though in scoring only the first two. Unless there are other
// writers, its prefetch() may come before the commit() of the step before.
class DeviceEmbeddings {
 public:
  virtual ~DeviceEmbeddings() = default;

  virtual int64_t width() const = 0;
  // Whether other processes push too, so that any row may change with any step.
  virtual bool has_other_writers() const = 0;

  // Names the step's keys. The device may still be working on the step before.
  virtual void prefetch(const BatchKeys& keys, Use use) = 0;
  // Their rows, [keys, width], for work that is queued on the compute stream after this. These two
  // have `step` hold what their own work needs.
  virtual Tensor pull(Scope& step) = 0;
  // Takes the rows' gradients, which that stream may have yet to compute.
  virtual void push(const Tensor& gradients, Scope& step) = 0;
  // The step of that number has run, and its loss was finite.
  virtual void commit(int64_t step, float rate_scale) = 0;
};

}  // namespace spate
