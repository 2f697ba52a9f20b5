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

struct StepInfo {
  Use use = Use::kTraining;
  int64_t number = 0;
  float rate_scale = 1;  // see KeyCounts
};

// How much of a step may come before the commit() of the step before it.
enum class Overlap {
  kNone,
  kPrefetch,
  kWholeSteps,  // the rows learn on the device, so push() is all that they need
};

// A step calls prefetch(), pull(), push() and commit(), though in scoring only the first two.
class DeviceEmbeddings {
 public:
  virtual ~DeviceEmbeddings() = default;

  virtual int64_t width() const = 0;
  virtual Overlap overlap() const = 0;

  // Names the step's keys. The device may still be working on the step before.
  virtual void prefetch(const BatchKeys& keys, const StepInfo& step) = 0;
  // Their rows, [keys, width], for work that is queued on the compute stream after this. These two
  // have `step` hold what their own work needs.
  virtual Tensor pull(Scope& step) = 0;
  // Takes the rows' gradients, which that stream may have yet to compute.
  virtual void push(const Tensor& gradients, Scope& step) = 0;
  // The step has run, and its loss was finite.
  virtual void commit(const StepInfo& step) = 0;

  // After a commit(), with no step under way: leaves all that has been learnt in the host's table.
  virtual void flush() {}
};

}  // namespace spate
