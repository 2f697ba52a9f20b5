#include "spate/downpour/async_update.h"

#include <ranges>

namespace spate {

AsyncUpdate::AsyncUpdate(const Compute& compute, Parameters& weights, const DenseLayout& layout,
                         DensePuller& puller, ThreadId id, DenseSink& sink, SerialExecutor& pushes)
    : compute_(compute),
      weights_(weights),
      layout_(layout),
      puller_(puller),
      id_(id),
      sink_(sink),
      pushes_(pushes) {}

void AsyncUpdate::pick_up() {
  const auto latest = puller_.pick_up(id_.thread);
  if (latest != snapshot_) weights_.adopt(layout_.split(latest->weights[id_.device]));
  snapshot_ = latest;
}

void AsyncUpdate::begin_step(Scope& step) {
  pick_up();
  gradients_ = {
      compute_.allocator, compute_.device.staging_place(), DType::kFloat32, {layout_.cut().size()}};
  layout_.clear_gaps(gradients_.host<float>());
  places_ = layout_.split(gradients_);
  step.hold(gradients_);
  step.hold(snapshot_->weights[id_.device]);
}

void AsyncUpdate::ready(const std::string& parameter, const Tensor& gradient) {
  compute_.stream.copy(gradient.bytes(), places_.at(parameter).bytes());
}

void AsyncUpdate::finish() {
  places_.clear();
  pushes_.send([this, copied = compute_.stream.record(), gradients = std::exchange(gradients_, {}),
                used = snapshot_->versions, rate_scale = rate_scale_] {
    copied->wait();
    const std::vector<int64_t> versions = sink_.push(gradients.host<float>(), rate_scale);
    for (const auto [now, then] : std::views::zip(versions, used)) {
      staleness_.add(std::max<int64_t>(now - then, 0));  // a restart takes a server back
    }
  });
  puller_.advance(id_.thread);
}

}  // namespace spate
