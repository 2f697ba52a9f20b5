// The differentiable operations. Each takes and returns matrices with a row for each example.

#pragma once

#include <vector>

#include "spate/nn/tape.h"

namespace spate {

// Value by value, of equal shapes.
Var operator+(Var a, Var b);
Var operator-(Var a, Var b);
Var operator*(Var a, Var b);
Var operator*(float scale, Var x);
Var mean(const std::vector<Var>& terms);

// [rows, n] -> [rows, 1]
Var sum(Var x);
// The same of a * b.
Var row_dots(Var a, Var b);

// Side by side.
Var join(const std::vector<Var>& parts);
// `width` columns from `first`.
Var slice(Var x, int64_t first, int64_t width);

// The sum of the parts, each row of part i times weights[row, i].
Var blend(const std::vector<Var>& parts, Var weights);

// Of each row.
Var softmax(Var x);
// Gives each row a mean of 0 and a variance of 1. It learns no gain or shift, since the linear
// layer that follows has both.
Var normalize(Var x);

// In training, zeroes that share of the values at random and scales up the rest. Otherwise it is x.
Var dropout(Var x, float share);

enum class Activation { kNone, kRelu };

// activation([inputs side by side] weight + bias), without ever joining the inputs.
// The weight is [all their columns, outputs] and the bias [outputs].
Var linear(std::vector<Var> inputs, Var weight, Var bias, Activation activation);

// The loss of each output, times its row's weight. The weights may be absent.
//
// `damping` is the share of the rows' common error, that of scoring all too high or too low, which
// is left out of the gradient. It is for a loss that is then summed as it is.
Var pointwise_loss(kernel::Pointwise loss, Var outputs, const Tensor& labels, const Tensor& weights,
                   float damping = 0);

}  // namespace spate
