// A model's dense weights, which live on the device in the root scope.

#pragma once

#include <functional>
#include <limits>
#include <string>
#include <string_view>
#include <vector>

#include "spate/nn/compute.h"

namespace spate {

// How a weight starts: uniform within `spread` of `mean`.
struct Start {
  float mean = 0;
  float spread = 0;
  std::function<std::vector<float>()> values;  // or else as these, if it is set
};

// Throws Diverged if a weight, on the host, has a value that is not finite or is larger.
void check_bounded(std::string_view name, const Tensor& weight, float largest);

// A set of named weights. An optimiser keeps its moments in one too.
class Parameters {
 public:
  Parameters(const Compute& compute, Scope& root, uint64_t seed = 0)
      : compute_(compute), root_(root), seed_(seed) {}

  // The weight of that name. It is made on first use, from the seed and its name alone.
  const Tensor& get(const std::string& name, const Shape& shape, const Start& start = {});
  const NamedTensors& all() const { return tensors_; }

  // Copies on the host. Throws Diverged rather than save a value that is not finite, or is larger.
  NamedTensors save(float largest = std::numeric_limits<float>::max()) const;
  // Overwrites every weight. Throws InputError if one is missing or has another shape.
  void restore(const NamedTensors& saved);
  // Shares these tensors, which are on the device, in place of its own. Whatever queued work still
  // uses the old ones must hold them.
  void adopt(const NamedTensors& weights);

 private:
  Compute compute_;
  Scope& root_;
  uint64_t seed_;
  NamedTensors tensors_;
};

}  // namespace spate
