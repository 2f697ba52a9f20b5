// What a model does with its pooled vectors, taken straight from the rows of the keys.
//
// Pooling is linear, so a layer may multiply each distinct key's row and pool the products. In a
// click log that is far fewer products than one for each cell. These kernels take the keys field by
// field: a key that is in two fields is listed twice.

#pragma once

#include "spate/kernels/portable/kernel.h"

namespace spate::kernel {

// out = [each cell's pooled vector] weight, and the rest as in Matmul.
struct PooledMatmul {
  static constexpr std::string_view kName = "pooled matmul";
  Floats vectors;        // [keys, stride], from the first column to read
  Indices starts;        // [fields + 1]: of each field's keys
  Indices index;         // each cell's keys
  Indices offsets;       // optional: without it, each cell has one
  Floats weights;        // optional
  Floats weight;         // [fields * dim, n]
  Floats bias;           // [n], optional
  std::span<float> out;  // [rows, n]
  int64_t n = 1;
  int64_t dim = 0;
  int64_t stride = 0;
  bool accumulate = false;
  bool relu = false;

  auto operands() { return std::tie(vectors, starts, index, offsets, weights, weight, bias, out); }
  SPATE_PORTABLE int64_t fields() const { return std::ssize(starts) - 1; }
  int64_t size() const { return std::ssize(out); }
  SPATE_PORTABLE void operator()(int64_t i) const {
    float sum = accumulate ? out[i] : 0;
    for (int64_t field = 0; field < fields(); ++field) {
      const int64_t cell = i / n * fields() + field;
      const int64_t end = offsets.empty() ? cell + 1 : offsets[cell + 1];
      for (int64_t j = offsets.empty() ? cell : offsets[cell]; j < end; ++j) {
        sum += (weights.empty() ? 1.0F : weights[j]) * sum_over(dim, [&](int64_t d) {
                 return vectors[index[j] * stride + d] * weight[(field * dim + d) * n + i % n];
               });
      }
    }
    if (!bias.empty()) sum += bias[i % n];
    out[i] = relu && sum < 0 ? 0 : sum;
  }
};

// Sums the output's gradient over each key's rows, and takes both gradients from those sums. An
// item is one row of the weight, and the same column of its field's keys.
struct PooledMatmulGradient {
  static constexpr std::string_view kName = "pooled matmul gradient";
  Floats vectors;
  Indices starts;
  Indices rows;     // each key's
  Indices offsets;  // [keys + 1]
  Floats weights;   // optional
  Floats weight;
  Floats gradient;              // [rows, n]
  std::span<float> to_vectors;  // like `vectors`; it is added to
  std::span<float> to_weight;
  int64_t n = 1;
  int64_t dim = 0;
  int64_t stride = 0;
  bool accumulate = false;  // of `to_weight`

  auto operands() {
    return std::tie(vectors, starts, rows, offsets, weights, weight, gradient, to_vectors,
                    to_weight);
  }
  int64_t size() const { return std::ssize(weight) / n; }
  SPATE_PORTABLE void operator()(int64_t i) const {
    for (int64_t column = 0; column < n; ++column) {
      float total = 0;
      for (int64_t key = starts[i / dim]; key < starts[i / dim + 1]; ++key) {
        float sum = 0;
        for (int64_t j = offsets[key]; j < offsets[key + 1]; ++j) {
          sum += (weights.empty() ? 1.0F : weights[j]) * gradient[rows[j] * n + column];
        }
        to_vectors[key * stride + i % dim] += sum * weight[i * n + column];
        total += sum * vectors[key * stride + i % dim];
      }
      store(to_weight[i * n + column], total, accumulate);
    }
  }
};

// Pairs, of cells that each have one key.
struct PooledPairs {
  static constexpr std::string_view kName = "pooled pairs";
  Floats vectors;
  Indices index;          // [rows, fields]
  std::span<float> out;   // [rows, dim]
  std::span<float> sums;  // [rows, dim]: of each row's vectors, for the gradient
  int64_t fields = 0;
  int64_t dim = 1;
  int64_t stride = 0;

  auto operands() { return std::tie(vectors, index, out, sums); }
  int64_t size() const { return std::ssize(out); }
  SPATE_PORTABLE void operator()(int64_t i) const {
    float sum = 0;
    float squares = 0;
    for (int64_t field = 0; field < fields; ++field) {
      const float value = vectors[index[i / dim * fields + field] * stride + i % dim];
      sum += value;
      squares += value * value;
    }
    sums[i] = sum;
    out[i] = 0.5F * (sum * sum - squares);
  }
};

// An item is one column of one field's keys.
struct PooledPairsGradient {
  static constexpr std::string_view kName = "pooled pairs gradient";
  Floats vectors;
  Indices index;
  Floats sums;
  Floats gradient;              // [rows, dim]
  std::span<float> to_vectors;  // like `vectors`; it is added to
  int64_t fields = 0;
  int64_t dim = 1;
  int64_t stride = 0;

  auto operands() { return std::tie(vectors, index, sums, gradient, to_vectors); }
  int64_t size() const { return fields * dim; }
  SPATE_PORTABLE void operator()(int64_t item) const {
    for (int64_t i = item % dim; i < std::ssize(gradient); i += dim) {
      const int64_t j = index[i / dim * fields + item / dim] * stride + item % dim;
      to_vectors[j] += gradient[i] * (sums[i] - vectors[j]);
    }
  }
};

}  // namespace spate::kernel
