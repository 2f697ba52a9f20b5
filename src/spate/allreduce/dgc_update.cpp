#include "spate/allreduce/dgc_update.h"

#include <algorithm>
#include <array>
#include <cmath>

#include "spate/base/error.h"

namespace spate {
namespace {

constexpr const char* kStepsName = "dgc/steps";

// A value that waits to be sent arrives late, and Adam's first moment would make it later still. So
// there is none, and the steps are larger to make up for the wait.
constexpr double kAdamGain = 2;

std::string unsent_of(const std::string& parameter) { return parameter + "@unsent"; }
std::string own_name(const std::string& name) { return std::string(kOwnPrefix) + name; }

}  // namespace

// In whole billionths, since a float would get k wrong for a large tensor or a late step.
int64_t DgcOptions::values_to_send(int64_t values, int64_t step) const {
  constexpr int64_t kBillion = 1'000'000'000;
  constexpr std::array<int64_t, 4> kRamp = {250'000'000, 62'500'000, 15'625'000, 4'000'000};
  const int64_t last = std::llround((1 - sparsity) * kBillion);
  const int64_t stages = 1 + std::ranges::count_if(kRamp, [&](int64_t x) { return x > last; });
  const int64_t done = step - begin_step;
  const int64_t stage = done >= rampup_steps ? stages - 1 : done * stages / rampup_steps;
  return std::max<int64_t>(1, values * (stage == stages - 1 ? last : kRamp[stage]) / kBillion);
}

DgcUpdate::DgcUpdate(AllReduceUpdate& dense, Scope& root, const DgcOptions& options)
    : dense_(dense),
      optimizer_(dense.optimizer()),
      compute_(optimizer_.compute()),
      options_(options),
      ranks_(dense.exchange().ranks().rank().count),
      own_(compute_, root) {
  dense.exchange().ranks().require_same(
      std::array{fmt::format("a sparsity of {}", options.sparsity),
                 fmt::format("compression from step {}", options.begin_step),
                 fmt::format("a ramp of {} steps", options.rampup_steps)},
      "Give every rank the same options.");
  for (const auto& [name, weight] : optimizer_.weights().all()) {
    if (weight.size() < DgcOptions::kFewestValues) continue;
    if (weight.size() > INT32_MAX) {
      throw InputError("{} has too many values for --compress dgc. Make --hidden narrower.", name);
    }
    compressed_.push_back(name);
    own_.get(own_name(moment_of(name)), weight.shape());
    own_.get(own_name(unsent_of(name)), weight.shape());
  }
}

std::string DgcUpdate::moment_of(const std::string& parameter) const {
  return parameter + (is_adam() ? Optimizer::kSquare : Optimizer::kVelocity);
}

const Tensor& DgcUpdate::own(const std::string& name) const {
  return own_.all().at(own_name(name));
}

void DgcUpdate::take_share(const Tensor& sum, const Tensor& share) const {
  compute_.kernels.launch(kernel::Scale{.in = sum.values<float>(),
                                        .out = share.values<float>(),
                                        .scale = 1 / static_cast<float>(ranks_)});
}

void DgcUpdate::begin_step(Scope& step) {
  step_ = &step;
  sent_.clear();
  dense_.begin_step(step);
  if (compressing_ || steps_ < options_.begin_step) return;
  compressing_ = true;
  for (const std::string& name : compressed_) {
    take_share(optimizer_.moments().all().at(moment_of(name)), own(moment_of(name)));
  }
}

void DgcUpdate::ready(const std::string& parameter, const Tensor& gradient) {
  if (!compressing_ || gradient.size() < DgcOptions::kFewestValues) {
    return dense_.ready(parameter, gradient);
  }
  accumulate(parameter, gradient);
  const Tensor entries = scratch(DType::kUint64, options_.values_to_send(gradient.size(), steps_));
  compute_.kernels.launch(kernel::TakeLargest{
      .values = own(unsent_of(parameter)).values<float>(),
      .velocity = is_adam() ? std::span<float>() : own(moment_of(parameter)).values<float>(),
      .entries = entries.values<uint64_t>()});
  sent_.emplace_back(optimizer_.weights().all().at(parameter), send(entries, gradient.size()));
}

Tensor DgcUpdate::scratch(DType type, int64_t size) const {
  Tensor tensor(compute_.allocator, compute_.device.place(), type, {size});
  step_->hold(tensor);
  return tensor;
}

Tensor DgcUpdate::square_norm(const Tensor& gradient) const {
  const int64_t runs = divide_up(gradient.size(), kernel::kRun);
  const Tensor parts = scratch(DType::kFloat32, runs);
  Tensor total = scratch(DType::kFloat32, 1);
  compute_.kernels.launch(kernel::SquareSums{gradient.values<float>(), parts.values<float>()});
  compute_.kernels.launch(kernel::RowSum{parts.values<float>(), total.values<float>(), runs});
  return total;
}

void DgcUpdate::accumulate(const std::string& parameter, const Tensor& gradient) const {
  const OptimizerOptions& rule = optimizer_.options();
  const auto ranks = static_cast<float>(ranks_);
  const Tensor norm = options_.clip > 0 ? square_norm(gradient) : Tensor();
  kernel::Accumulate work = {.gradient = gradient.values<float>(),
                             .weights = optimizer_.weights().all().at(parameter).values<float>(),
                             .square_norm = norm.values<float>(),
                             .moment = own(moment_of(parameter)).values<float>(),
                             .unsent = own(unsent_of(parameter)).values<float>(),
                             .scale = 1 / static_cast<float>(rule.batch_size),
                             .clip = options_.clip / std::sqrt(ranks),
                             .weight_decay = rule.weight_decay / ranks,
                             .rule = rule.rule,
                             .keep = is_adam() ? Optimizer::kBeta2 : Optimizer::kMomentum};
  if (is_adam()) {
    // Each rank's values have a root mean square of 1, and are mostly noise. So their sum has one
    // of sqrt(ranks), where Adam on the summed gradient has 1.
    const double root_bias = optimizer_.root_bias();
    work.gain = static_cast<float>(kAdamGain * root_bias / std::sqrt(ranks));
    work.epsilon = static_cast<float>(Optimizer::kEpsilon * root_bias);
  }
  compute_.kernels.launch(work);
}

Tensor DgcUpdate::send(const Tensor& entries, int64_t values) const {
  if (entries.size() * ranks_ <= values) {
    Tensor all = scratch(DType::kUint64, entries.size() * ranks_);
    dense_.exchange().all_gather(entries, all);
    return all;
  }
  // Everyone's entries would be more bytes than the tensor.
  Tensor sum = scratch(DType::kFloat32, values);
  compute_.kernels.launch(kernel::Fill{.out = sum.values<float>()});
  compute_.kernels.launch(kernel::AddEntries{entries.values<uint64_t>(), sum.values<float>()});
  dense_.exchange().all_reduce(sum);
  return sum;
}

// Plain SGD: momentum, or Adam's scaling, is already in what was sent.
void DgcUpdate::finish() {
  dense_.finish();
  const float scale = -optimizer_.rate();
  for (const auto& [weights, result] : sent_) {
    if (result.type() == DType::kUint64) {
      compute_.kernels.launch(
          kernel::AddEntries{result.values<uint64_t>(), weights.values<float>(), ranks_, scale});
    } else {
      compute_.kernels.launch(kernel::Scale{result.values<float>(), weights.values<float>(), scale,
                                            /*accumulate=*/true});
    }
  }
  sent_.clear();
  ++steps_;
}

NamedTensors DgcUpdate::save() const {
  NamedTensors saved = dense_.save();
  saved[kStepsName] = Tensor::of(compute_.allocator, std::array{steps_});
  const auto add = [&](const std::string& name) {
    const Tensor& mine = saved[own_name(name)] = compute_.read(own(name));
    const Tensor sum = Tensor::of(compute_.allocator, mine.host<float>()).reshape(mine.shape());
    dense_.exchange().ranks().all_reduce(sum.host<float>())->wait();
    saved[name] = sum;
  };
  for (const std::string& parameter : compressed_) {
    add(unsent_of(parameter));
    if (compressing_) add(moment_of(parameter));
  }
  return saved;
}

void DgcUpdate::restore(const NamedTensors& saved) {
  dense_.restore(saved);
  steps_ = saved.contains(kStepsName)
               ? saved_tensor(saved, kStepsName, DType::kInt64, Shape{1}).host<int64_t>()[0]
               : 0;
  const auto load = [&](const std::string& from, const std::string& name) {
    if (!saved.contains(from)) return false;
    compute_.write(saved_tensor(saved, from, DType::kFloat32, own(name).shape()), own(name));
    return true;
  };
  // Without moments of its own, begin_step() takes this rank's share of the optimiser's.
  compressing_ = steps_ > options_.begin_step;
  for (const std::string& parameter : compressed_) {
    const std::string unsent = unsent_of(parameter);
    const std::string moment = moment_of(parameter);
    if (!load(own_name(unsent), unsent) && load(unsent, unsent))
      take_share(own(unsent), own(unsent));
    compressing_ = compressing_ && load(own_name(moment), moment);
  }
}

}  // namespace spate
