// Reverse-mode differentiation. Operations run as they are called, and leave a record on the tape.

#pragma once

#include <functional>
#include <memory>
#include <optional>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "spate/base/function_ref.h"
#include "spate/base/random.h"
#include "spate/nn/compute.h"
#include "spate/nn/parameters.h"

namespace spate {

class Tape;
struct Pooling;

// A float matrix on a tape: a handle, valid as long as the tape is.
class Var {
 public:
  Tape& tape() const { return *tape_; }
  const Tensor& tensor() const;
  std::span<float> values() const { return tensor().values<float>(); }
  const Shape& shape() const;
  int64_t rows() const { return shape().rows(); }
  int64_t columns() const { return shape().columns(); }
  // What made it, if that was pool() in a slice. See by_key.h.
  const Pooling* pooling() const;

  friend bool operator==(const Var&, const Var&) = default;

 private:
  friend class Tape;
  Var(Tape* tape, size_t node) : tape_(tape), node_(node) {}

  Tape* tape_;
  size_t node_;
};

// What made a value, in enough detail to write the graph out in another form.
struct Operation {
  std::string_view name;
  std::vector<Var> inputs;
  std::vector<std::pair<std::string_view, int64_t>> attributes;
};

// Where an operation puts the gradient of one of its inputs.
struct Gradient {
  std::span<float> values;
  bool accumulate;  // another operation has been here; otherwise `values` holds garbage
};

// A matrix's values from a column on. One without rows has none, whatever the column is.
inline std::span<float> from_column(std::span<float> values, int64_t first) {
  return values.empty() ? values : values.subspan(first);
}

// The record of one step. Every tensor that it makes belongs to the step's scope.
class Tape {
 public:
  // Queues the gradients of an operation's inputs, given that of its output, which it may
  // overwrite.
  using Backward = std::move_only_function<void(Var output, std::span<float> gradient)>;
  using OnReady = FunctionRef<void(const std::string& parameter, const Tensor& gradient)>;

  struct Node {
    Operation operation;
    Tensor value;
    std::string name;  // may be empty
    bool wants_gradient = false;
    Tensor gradient;
    Backward backward;
    std::shared_ptr<const Pooling> pooling;
    std::move_only_function<void()> deferred;  // fills in the value, if it is ever read
  };

  // `noise` seeds dropout, and is for training alone. A slice passes the place of its first row, so
  // that it drops what the whole batch would.
  Tape(const Compute& compute, Scope& scope, Parameters& parameters, Precision precision,
       std::optional<uint64_t> noise = std::nullopt, int64_t first_row = 0)
      : compute_(compute),
        scope_(scope),
        parameters_(parameters),
        precision_(precision),
        noise_(noise),
        first_row_(first_row) {}
  Tape(const Tape&) = delete;
  Tape& operator=(const Tape&) = delete;

  Var constant(const Tensor& value);
  // A value from outside whose gradient is wanted, such as the rows pulled from a table.
  Var input(const Tensor& value);
  Var parameter(const std::string& name, const Shape& shape, const Start& start = {});

  // Makes the value a variable of the step's scope, and its gradient another, named `name@grad`.
  Var name(Var var, const std::string& name);
  // Goes before the names of parameters and values from now on.
  void set_prefix(std::string prefix) { prefix_ = std::move(prefix); }

  // Queues the gradients of the sum of `loss`. Calls `ready` for each parameter, last first, as
  // soon as nothing more will read the parameter or add to its gradient.
  void backward(Var loss, OnReady ready);
  // What backward() has found so far, which is zeros if the loss does not depend on the value.
  const Tensor& gradient(Var var);

  std::span<const Node> nodes() const { return nodes_; }

  // The rest is for writing operations.

  // An uninitialised output, which the caller then launches a kernel to fill.
  Var record(Operation operation, const Shape& shape, Backward backward);
  // Lets the users of a pooling see through it, and leaves `fill` until one reads its value.
  void defer(Var pooled, std::shared_ptr<const Pooling> pooling,
             std::move_only_function<void()> fill);
  // Nothing, if no gradient is wanted for this value.
  std::optional<Gradient> gradient_of(Var var);
  // Keeps a tensor that is not on the tape alive for the step, and returns its values.
  template <class T>
  std::span<const T> use(const Tensor& tensor) {
    if (tensor) scope_.hold(tensor);
    return tensor.values<T>();
  }
  // Uninitialised floats that last for the step.
  std::span<float> scratch(int64_t size) {
    const Tensor room = compute_.empty({size});
    scope_.hold(room);
    return room.values<float>();
  }
  void launch(const Kernel& kernel) const { compute_.kernels.launch(kernel); }
  Precision precision() const { return precision_; }
  bool rounds_to_bf16() const {
    return precision_ == Precision::kBf16 && compute_.kernels.has_bf16();
  }
  // A seed for the next operation, if this is training. It draws that many numbers for each row.
  std::optional<uint64_t> noise(int64_t columns) const {
    if (!noise_) return std::nullopt;
    return hash_of(*noise_, nodes_.size()) + first_row_ * columns * kGoldenGamma;
  }

 private:
  friend class Var;

  Var add(Node node);
  Gradient start_gradient(Node& node);

  Compute compute_;
  Scope& scope_;
  Parameters& parameters_;
  Precision precision_;
  std::optional<uint64_t> noise_;
  int64_t first_row_;
  std::string prefix_;
  std::vector<Node> nodes_;
};

inline const Tensor& Var::tensor() const {
  Tape::Node& node = tape_->nodes_[node_];
  if (node.deferred) std::exchange(node.deferred, nullptr)();
  return node.value;
}

inline const Shape& Var::shape() const { return tape_->nodes_[node_].value.shape(); }
inline const Pooling* Var::pooling() const { return tape_->nodes_[node_].pooling.get(); }

}  // namespace spate
