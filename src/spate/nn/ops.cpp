#include "spate/nn/ops.h"

#include <algorithm>
#include <bit>

#include "spate/base/error.h"
#include "spate/nn/by_key.h"

namespace spate {
namespace {

void ensure_same_shape(std::string_view verb, Var a, Var b) {
  ensure(a.shape() == b.shape(), "cannot {} {} and {}", verb, a.shape(), b.shape());
}

// The terms after the first are also multiplied by `sign`.
Var scaled_sum(const Operation& operation, float scale, float sign = 1) {
  const std::vector<Var>& terms = operation.inputs;
  for (const Var term : terms) ensure_same_shape("add", terms[0], term);
  Tape& tape = terms[0].tape();
  const auto scale_of = [=](size_t term) { return term > 0 ? sign * scale : scale; };
  const Var out =
      tape.record(operation, terms[0].shape(), [=, &tape](Var, std::span<float> gradient) {
        for (size_t i = 0; i < terms.size(); ++i) {
          if (const auto to = tape.gradient_of(terms[i])) {
            tape.launch(kernel::Scale{gradient, to->values, scale_of(i), to->accumulate});
          }
        }
      });
  for (size_t i = 0; i < terms.size(); ++i) {
    tape.launch(kernel::Scale{terms[i].values(), out.values(), scale_of(i), /*accumulate=*/i > 0});
  }
  return out;
}

// One input of linear(), and where its rows start among the weight's values.
struct Part {
  Var input;
  int64_t offset;
  const Pooling* by_key = nullptr;  // if its product is taken that way

  std::span<float> of(std::span<float> weight, int64_t outputs) const {
    return weight.subspan(offset, input.columns() * outputs);
  }
};

void linear_backward(std::span<const Part> parts, Var weight, std::span<const float> gradient) {
  Tape& tape = weight.tape();
  const int64_t outputs = weight.columns();
  const std::optional<Gradient> to_weight = tape.gradient_of(weight);
  for (const Part& part : parts) {
    if (part.by_key != nullptr) {
      ensure(to_weight.has_value(), "linear's weight cannot be a constant");
      part.by_key->matmul_gradient(part.of(weight.values(), outputs), gradient,
                                   {part.of(to_weight->values, outputs), to_weight->accumulate});
      continue;
    }
    if (to_weight) {
      tape.launch(kernel::Matmul{.a = part.input.values(),
                                 .b = gradient,
                                 .out = part.of(to_weight->values, outputs),
                                 .m = part.input.columns(),
                                 .n = outputs,
                                 .k = part.input.rows(),
                                 .transpose_a = true,
                                 .accumulate = to_weight->accumulate,
                                 .precision = tape.precision()});
    }
    if (const auto to_input = tape.gradient_of(part.input)) {
      tape.launch(kernel::Matmul{.a = gradient,
                                 .b = part.of(weight.values(), outputs),
                                 .out = to_input->values,
                                 .m = part.input.rows(),
                                 .n = part.input.columns(),
                                 .k = outputs,
                                 .transpose_b = true,
                                 .accumulate = to_input->accumulate,
                                 .precision = tape.precision()});
    }
  }
}

}  // namespace

Var operator+(Var a, Var b) { return scaled_sum({"add", {a, b}}, 1); }

Var operator-(Var a, Var b) { return scaled_sum({"subtract", {a, b}}, 1, -1); }

Var operator*(float scale, Var x) {
  return scaled_sum({"scale", {x}, {{"bits", std::bit_cast<int32_t>(scale)}}}, scale);
}

Var mean(const std::vector<Var>& terms) {
  ensure(!terms.empty(), "mean needs a term");
  return terms.size() == 1 ? terms[0]
                           : scaled_sum({"mean", terms}, 1 / static_cast<float>(terms.size()));
}

Var operator*(Var a, Var b) {
  ensure_same_shape("multiply", a, b);
  Tape& tape = a.tape();
  const Var out =
      tape.record({"multiply", {a, b}}, a.shape(), [=, &tape](Var, std::span<float> gradient) {
        for (const auto& [input, other] : {std::pair(a, b), std::pair(b, a)}) {
          if (const auto to = tape.gradient_of(input)) {
            tape.launch(kernel::Multiply{gradient, other.values(), to->values, to->accumulate});
          }
        }
      });
  tape.launch(kernel::Multiply{a.values(), b.values(), out.values()});
  return out;
}

Var sum(Var x) {
  const Pooling* const pooling = x.pooling();
  if (pooling != nullptr && pooling->width == 1) return pooling->sum();
  Tape& tape = x.tape();
  const Var out =
      tape.record({"sum", {x}}, {x.rows(), 1}, [=, &tape](Var, std::span<float> gradient) {
        if (const auto to = tape.gradient_of(x)) {
          tape.launch(kernel::Spread{gradient, to->values, x.columns(), to->accumulate});
        }
      });
  tape.launch(kernel::RowSum{x.values(), out.values(), x.columns()});
  return out;
}

Var row_dots(Var a, Var b) {
  ensure_same_shape("multiply", a, b);
  ensure(a.columns() > 0, "row_dots needs a column");
  Tape& tape = a.tape();
  const Var out =
      tape.record({"row_dots", {a, b}}, {a.rows(), 1}, [=, &tape](Var, std::span<float> gradient) {
        for (const auto& [input, other] : {std::pair(a, b), std::pair(b, a)}) {
          if (const auto to = tape.gradient_of(input)) {
            tape.launch(kernel::ScaleRows{other.values(), gradient, to->values, a.columns(), 1,
                                          to->accumulate});
          }
        }
      });
  tape.launch(kernel::RowDot{a.values(), b.values(), out.values(), a.columns()});
  return out;
}

Var join(const std::vector<Var>& parts) {
  ensure(!parts.empty(), "join needs a part");
  Tape& tape = parts.front().tape();
  const int64_t rows = parts.front().rows();
  int64_t columns = 0;
  for (const Var part : parts) {
    ensure(part.rows() == rows, "cannot join {} rows and {}", rows, part.rows());
    columns += part.columns();
  }
  const Var out =
      tape.record({"join", parts}, {rows, columns}, [=, &tape](Var, std::span<float> gradient) {
        for (int64_t first = 0; const Var part : parts) {
          const int64_t width = part.columns();
          if (const auto to = tape.gradient_of(part)) {
            tape.launch(kernel::CopyColumns{from_column(gradient, first), to->values, rows, width,
                                            columns, width, to->accumulate});
          }
          first += width;
        }
      });
  for (int64_t first = 0; const Var part : parts) {
    const int64_t width = part.columns();
    tape.launch(kernel::CopyColumns{part.values(), from_column(out.values(), first), rows, width,
                                    width, columns});
    first += width;
  }
  return out;
}

Var slice(Var x, int64_t first, int64_t width) {
  ensure(first + width <= x.columns(), "cannot take {} columns from column {} of {}", width, first,
         x.shape());
  Tape& tape = x.tape();
  const Var out = tape.record(
      {"slice", {x}, {{"first", first}, {"width", width}}}, {x.rows(), width},
      [=, &tape](Var, std::span<float> gradient) {
        const std::optional<Gradient> to = tape.gradient_of(x);
        if (!to) return;
        if (!to->accumulate) tape.launch(kernel::Fill{to->values});
        tape.launch(kernel::CopyColumns{gradient, from_column(to->values, first), x.rows(), width,
                                        width, x.columns(), /*accumulate=*/true});
      });
  tape.launch(kernel::CopyColumns{from_column(x.values(), first), out.values(), x.rows(), width,
                                  x.columns(), width});
  return out;
}

Var blend(const std::vector<Var>& parts, Var weights) {
  const int64_t count = std::ssize(parts);
  ensure(count > 0 && parts[0].columns() > 0 && weights.shape() == Shape{parts[0].rows(), count},
         "cannot blend {} parts by weights {}", count, weights.shape());
  for (const Var part : parts) ensure_same_shape("blend", parts[0], part);
  Tape& tape = weights.tape();
  const int64_t columns = parts[0].columns();
  std::vector<Var> inputs = parts;
  inputs.push_back(weights);
  const Var out = tape.record(
      {"blend", std::move(inputs)}, parts[0].shape(), [=, &tape](Var, std::span<float> gradient) {
        const std::optional<Gradient> to_weights = tape.gradient_of(weights);
        for (int64_t i = 0; i < count; ++i) {
          if (to_weights) {
            tape.launch(kernel::RowDot{gradient, parts[i].values(),
                                       from_column(to_weights->values, i), columns, count,
                                       to_weights->accumulate});
          }
          if (const auto to = tape.gradient_of(parts[i])) {
            tape.launch(kernel::ScaleRows{gradient, from_column(weights.values(), i), to->values,
                                          columns, count, to->accumulate});
          }
        }
      });
  for (int64_t i = 0; i < count; ++i) {
    tape.launch(kernel::ScaleRows{parts[i].values(), from_column(weights.values(), i), out.values(),
                                  columns, count, /*accumulate=*/i > 0});
  }
  return out;
}

Var softmax(Var x) {
  ensure(x.columns() > 0, "softmax needs a column");
  Tape& tape = x.tape();
  const Var out =
      tape.record({"softmax", {x}}, x.shape(), [=, &tape](Var shares, std::span<float> gradient) {
        if (const auto to = tape.gradient_of(x)) {
          tape.launch(kernel::SoftmaxGradient{shares.values(), gradient, to->values, x.columns(),
                                              to->accumulate});
        }
      });
  tape.launch(kernel::Softmax{x.values(), out.values(), x.columns()});
  return out;
}

Var normalize(Var x) {
  ensure(x.columns() > 0, "normalize needs a column");
  Tape& tape = x.tape();
  const std::span<float> scales = tape.scratch(x.rows());
  const Var out =
      tape.record({"normalize", {x}}, x.shape(), [=, &tape](Var normal, std::span<float> gradient) {
        if (const auto to = tape.gradient_of(x)) {
          tape.launch(kernel::NormalizeGradient{normal.values(), scales, gradient, to->values,
                                                x.columns(), to->accumulate});
        }
      });
  tape.launch(kernel::Normalize{x.values(), out.values(), scales, x.columns()});
  return out;
}

Var dropout(Var x, float share) {
  ensure(share >= 0 && share < 1, "cannot drop a share {} of the values", share);
  Tape& tape = x.tape();
  const std::optional<uint64_t> seed = tape.noise(x.columns());
  if (!seed || share == 0) return x;
  const Var out =
      tape.record({"dropout", {x}}, x.shape(), [=, &tape](Var, std::span<float> gradient) {
        if (const auto to = tape.gradient_of(x)) {
          tape.launch(kernel::Dropout{gradient, to->values, *seed, share, to->accumulate});
        }
      });
  tape.launch(kernel::Dropout{x.values(), out.values(), *seed, share});
  return out;
}

Var linear(std::vector<Var> inputs, Var weight, Var bias, Activation activation) {
  ensure(!inputs.empty(), "linear needs an input");
  const int64_t rows = inputs.front().rows();
  const int64_t outputs = weight.columns();
  const bool relu = activation == Activation::kRelu;

  std::vector<Part> parts;
  int64_t columns = 0;
  for (const Var input : inputs) {
    ensure(input.rows() == rows, "linear's inputs have {} and {} rows", rows, input.rows());
    const Pooling* pooling = input.pooling();
    if (pooling != nullptr && !pooling->suits_matmul(outputs)) pooling = nullptr;
    if (input.columns() > 0) parts.push_back({input, columns * outputs, pooling});
    columns += input.columns();
  }
  if (parts.empty()) parts.push_back({inputs.front(), 0});  // the bias still needs a product
  ensure(weight.rows() == columns && bias.tensor().size() == outputs,
         "linear cannot take {} columns through weight {} and bias {}", columns, weight.shape(),
         bias.shape());

  Tape& tape = weight.tape();
  inputs.insert(inputs.end(), {weight, bias});
  const Var out = tape.record(
      {"linear", std::move(inputs), {{"relu", relu}}}, {rows, outputs},
      [=, &tape](Var output, std::span<float> gradient) {
        const std::optional<Gradient> to_bias = tape.gradient_of(bias);
        ensure(to_bias.has_value(), "linear's bias cannot be a constant");
        tape.launch(kernel::BiasGradient{.activations = relu ? output.values() : kernel::Floats(),
                                         .gradient = gradient,
                                         .out = to_bias->values,
                                         .rows = rows,
                                         .accumulate = to_bias->accumulate});
        linear_backward(parts, weight, gradient);
      });

  for (const Part& part : parts) {
    const bool last = &part == &parts.back();
    kernel::Matmul work = {.b = part.of(weight.values(), outputs),
                           .bias = last ? bias.values() : kernel::Floats(),
                           .out = out.values(),
                           .m = rows,
                           .n = outputs,
                           .k = part.input.columns(),
                           .accumulate = &part != &parts.front(),
                           .relu = last && relu,
                           .precision = tape.precision()};
    if (part.by_key != nullptr) {
      part.by_key->matmul(work);
    } else {
      work.a = part.input.values();
      tape.launch(work);
    }
  }
  return out;
}

Var pointwise_loss(kernel::Pointwise loss, Var outputs, const Tensor& labels, const Tensor& weights,
                   float damping) {
  const Shape shape = outputs.shape();
  ensure(labels.size() == shape.size() && (!weights || weights.size() == shape.rows()),
         "loss cannot take outputs {} with labels {} and weights {}", shape, labels.shape(),
         weights.shape());
  Tape& tape = outputs.tape();
  const kernel::Floats given = outputs.values();
  const kernel::Floats wanted = tape.use<float>(labels);
  const kernel::Floats scales = tape.use<float>(weights);
  const kernel::Columns columns = {shape.columns(), loss};
  const Var out =
      tape.record({"loss", {outputs}}, shape, [=, &tape](Var, std::span<float> gradient) {
        const std::optional<Gradient> to = tape.gradient_of(outputs);
        if (!to) return;
        tape.launch(kernel::LossGradient{given, wanted, scales, gradient, to->values,
                                         to->accumulate, columns});
        if (damping == 0) return;
        const std::span<float> sums =
            tape.scratch(2 * kernel::CommonErrorSums::kRuns * columns.all);
        tape.launch(kernel::CommonErrorSums{given, wanted, scales, sums, columns});
        tape.launch(kernel::DampCommonError{given, scales, sums, to->values, damping, columns});
      });
  tape.launch(kernel::Loss{given, wanted, scales, out.values(), columns});
  return out;
}

}  // namespace spate
