// Operations together with the weights that they learn. A layer's weights are `name/weight` and
// `name/bias`, and its output is the variable `name` in the step's scope.

#pragma once

#include <string>
#include <vector>

#include "spate/nn/ops.h"
#include "spate/nn/sparse_ops.h"

namespace spate {

// A fully connected layer, whose outputs start near `bias`.
Var dense(const std::string& name, std::vector<Var> inputs, int64_t outputs,
          Activation activation = Activation::kNone, float bias = 0);

// One output for each row.
Var output_layer(const std::string& name, std::vector<Var> inputs, float bias);

// Layers with ReLU, each followed by normalisation and dropout if they are asked for. Normalisation
// has no gain or shift, since the next layer supplies those.
struct Perceptron {
  std::vector<int> widths;
  bool normalize = false;
  float dropout = 0;
};

// Its layers are `name` and their number, from 1. With none, it gives the inputs back.
std::vector<Var> perceptron(const std::string& name, std::vector<Var> inputs,
                            const Perceptron& layers);

// The MLP `hidden`, and then the layer `output`.
Var tower(std::vector<Var> inputs, const Perceptron& layers, float bias);

}  // namespace spate
