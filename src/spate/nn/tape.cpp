#include "spate/nn/tape.h"

#include <algorithm>

namespace spate {
namespace {

constexpr std::string_view kParameter = "parameter";

}  // namespace

Var Tape::add(Node node) {
  nodes_.push_back(std::move(node));
  return {this, nodes_.size() - 1};
}

Var Tape::constant(const Tensor& value) {
  scope_.hold(value);
  return add({.operation = {"constant"}, .value = value});
}

Var Tape::input(const Tensor& value) {
  scope_.hold(value);
  return add({.operation = {"input"}, .value = value, .wants_gradient = true});
}

Var Tape::parameter(const std::string& name, const Shape& shape, const Start& start) {
  const std::string whole = prefix_ + name;
  const Tensor& value = parameters_.get(whole, shape, start);
  const auto known = std::ranges::find(nodes_, whole, &Node::name);
  if (known != nodes_.end()) return {this, static_cast<size_t>(known - nodes_.begin())};
  return add({.operation = {kParameter}, .value = value, .name = whole, .wants_gradient = true});
}

Var Tape::name(Var var, const std::string& name) {
  Node& node = nodes_[var.node_];
  node.name = prefix_ + name;
  if (!node.deferred) scope_.set(node.name, node.value);
  return var;
}

Var Tape::record(Operation operation, const Shape& shape, Backward backward) {
  const bool wants_gradient = std::ranges::any_of(
      operation.inputs, [&](Var input) { return nodes_[input.node_].wants_gradient; });
  Tensor value = compute_.empty(shape);
  scope_.hold(value);
  return add({.operation = std::move(operation),
              .value = std::move(value),
              .wants_gradient = wants_gradient,
              .backward = std::move(backward)});
}

void Tape::defer(Var pooled, std::shared_ptr<const Pooling> pooling,
                 std::move_only_function<void()> fill) {
  nodes_[pooled.node_].pooling = std::move(pooling);
  nodes_[pooled.node_].deferred = std::move(fill);
}

Gradient Tape::start_gradient(Node& node) {
  const bool started = static_cast<bool>(node.gradient);
  if (!started) {
    node.gradient = compute_.empty(node.value.shape());
    if (node.name.empty()) {
      scope_.hold(node.gradient);
    } else {
      scope_.set(node.name + "@grad", node.gradient);
    }
  }
  return {.values = node.gradient.values<float>(), .accumulate = started};
}

std::optional<Gradient> Tape::gradient_of(Var var) {
  Node& node = nodes_[var.node_];
  if (!node.wants_gradient) return std::nullopt;
  return start_gradient(node);
}

const Tensor& Tape::gradient(Var var) {
  Node& node = nodes_[var.node_];
  if (!node.gradient) launch(kernel::Fill{.out = start_gradient(node).values});
  return node.gradient;
}

void Tape::backward(Var loss, OnReady ready) {
  launch(kernel::Fill{.out = start_gradient(nodes_[loss.node_]).values, .value = 1});
  // A value is on the tape before all its users, so by the time the walk reaches it they are done.
  for (size_t i = nodes_.size(); i-- > 0;) {
    Node& node = nodes_[i];
    if (node.operation.name == kParameter) {
      ready(node.name, gradient({this, i}));
    } else if (node.backward && node.gradient) {
      node.backward({this, i}, node.gradient.values<float>());
    }
  }
}

}  // namespace spate
