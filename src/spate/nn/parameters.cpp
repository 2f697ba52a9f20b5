#include "spate/nn/parameters.h"

#include <algorithm>
#include <cmath>

#include "spate/base/error.h"
#include "spate/base/random.h"

namespace spate {

void check_bounded(std::string_view name, const Tensor& weight, float largest) {
  if (std::ranges::all_of(weight.host<float>(), [&](float x) { return std::abs(x) <= largest; }))
    return;
  throw Diverged("training diverged: {} has grown without bound. Try a smaller --lr.", name);
}

const Tensor& Parameters::get(const std::string& name, const Shape& shape, const Start& start) {
  if (const auto known = tensors_.find(name); known != tensors_.end()) {
    ensure(known->second.shape() == shape, "the weight {} has shape {}, but is used as {}", name,
           known->second.shape(), shape);
    return known->second;
  }
  Random random(std::ranges::fold_left(
      name, seed_, [](uint64_t hash, unsigned char letter) { return hash_of(hash, letter); }));
  const Tensor first(compute_.allocator, Place::host(), DType::kFloat32, shape);
  std::ranges::generate(first.host<float>(),
                        [&] { return start.mean + random.uniform(-start.spread, start.spread); });
  if (start.values) {
    const std::vector<float> values = start.values();
    ensure(std::ssize(values) == first.size(), "the weight {} cannot start as {} values", name,
           values.size());
    std::ranges::copy(values, first.host<float>().begin());
  }
  const Tensor weight = compute_.empty(shape);
  compute_.write(first, weight);
  root_.set(name, weight);
  return tensors_[name] = weight;
}

NamedTensors Parameters::save(float largest) const {
  NamedTensors saved;
  for (const auto& [name, weight] : tensors_) {
    check_bounded(name, saved[name] = compute_.read(weight), largest);
  }
  return saved;
}

void Parameters::restore(const NamedTensors& saved) {
  for (const auto& [name, weight] : tensors_) {
    compute_.write(saved_tensor(saved, name, DType::kFloat32, weight.shape()), weight);
  }
}

void Parameters::adopt(const NamedTensors& weights) {
  for (auto& [name, weight] : tensors_) {
    weight = saved_tensor(weights, name, DType::kFloat32, weight.shape());
    root_.set(name, weight);
  }
}

}  // namespace spate
