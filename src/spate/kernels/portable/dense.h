// The kernels of a fully connected layer.

#pragma once

#include "spate/kernels/portable/kernel.h"

namespace spate {

// The coarsest type to which a matrix product may round its inputs. Sums are always in fp32.
enum class Precision { kFp32, kTf32, kBf16 };

namespace kernel {

// On a CPU that has bf16, about how many times faster it makes a product. In a thinner one,
// rounding the inputs takes longer than it saves.
inline constexpr double kBf16Speedup = 2.5;
inline constexpr int64_t kThinnestBf16 = 96;

// out = a b, plus what `out` held if `accumulate`, plus the bias, then through ReLU if `relu`.
// Any of m, n and k may be 0.
struct Matmul {
  static constexpr std::string_view kName = "matmul";
  Floats a;              // [m, k], or [k, m] if transposed
  Floats b;              // [k, n], or [n, k] if transposed
  Floats bias;           // [n], optional
  std::span<float> out;  // [m, n]
  int64_t m = 0;
  int64_t n = 0;
  int64_t k = 0;
  bool transpose_a = false;
  bool transpose_b = false;
  bool accumulate = false;
  bool relu = false;
  Precision precision = Precision::kFp32;

  auto operands() { return std::tie(a, b, bias, out); }
  int64_t size() const { return m * n; }
  SPATE_PORTABLE void operator()(int64_t i) const {
    const int64_t row = i / n;
    const int64_t column = i % n;
    float sum = 0;
    for (int64_t j = 0; j < k; ++j) {
      sum += a[transpose_a ? j * m + row : row * k + j] *
             b[transpose_b ? column * k + j : j * n + column];
    }
    if (accumulate) sum += out[i];
    if (!bias.empty()) sum += bias[column];
    out[i] = relu && sum < 0 ? 0 : sum;
  }
};

// Takes a layer's gradient back through its ReLU, in place, and sums it into the bias's gradient.
struct BiasGradient {
  static constexpr std::string_view kName = "bias gradient";
  Floats activations;         // [rows, columns], the ReLU's output; absent if the layer has none
  std::span<float> gradient;  // [rows, columns]
  std::span<float> out;       // [columns]
  int64_t rows = 0;
  bool accumulate = false;

  auto operands() { return std::tie(activations, gradient, out); }
  int64_t size() const { return std::ssize(out); }
  SPATE_PORTABLE void operator()(int64_t column) const {
    float sum = 0;
    for (int64_t row = 0; row < rows; ++row) {
      const int64_t i = row * std::ssize(out) + column;
      if (!activations.empty() && activations[i] <= 0) gradient[i] = 0;
      sum += gradient[i];
    }
    store(out[column], sum, accumulate);
  }
};

}  // namespace kernel
}  // namespace spate
