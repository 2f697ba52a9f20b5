// The kernels that bring each row to a set scale: softmax and layer normalisation.

#pragma once

#include "spate/kernels/portable/kernel.h"

namespace spate::kernel {

struct Softmax {
  static constexpr std::string_view kName = "softmax";
  Floats in;
  std::span<float> out;
  int64_t columns = 1;

  auto operands() { return std::tie(in, out); }
  int64_t size() const { return std::ssize(out) / columns; }
  SPATE_PORTABLE void operator()(int64_t row) const {
    const int64_t begin = row * columns;
    const int64_t end = begin + columns;
    float largest = in[begin];
    for (int64_t i = begin; i < end; ++i) largest = in[i] > largest ? in[i] : largest;
    float sum = 0;
    for (int64_t i = begin; i < end; ++i) sum += out[i] = std::exp(in[i] - largest);
    for (int64_t i = begin; i < end; ++i) out[i] /= sum;
  }
};

struct SoftmaxGradient {
  static constexpr std::string_view kName = "softmax gradient";
  Floats shares;  // what Softmax gave
  Floats gradient;
  std::span<float> out;
  int64_t columns = 1;
  bool accumulate = false;

  auto operands() { return std::tie(shares, gradient, out); }
  int64_t size() const { return std::ssize(out) / columns; }
  SPATE_PORTABLE void operator()(int64_t row) const {
    const int64_t begin = row * columns;
    const float mean = dot(&shares[begin], &gradient[begin], columns);
    for (int64_t i = begin; i < begin + columns; ++i) {
      store(out[i], shares[i] * (gradient[i] - mean), accumulate);
    }
  }
};

// Gives each row a mean of 0 and a variance of 1 (Ba et al., 2016).
struct Normalize {
  static constexpr std::string_view kName = "normalize";
  static constexpr float kEpsilon = 1e-5F;  // added to the variance
  Floats in;
  std::span<float> out;
  std::span<float> scales;  // [rows]: what each was multiplied by
  int64_t columns = 1;

  auto operands() { return std::tie(in, out, scales); }
  int64_t size() const { return std::ssize(scales); }
  SPATE_PORTABLE void operator()(int64_t row) const {
    const int64_t begin = row * columns;
    const auto count = static_cast<float>(columns);
    const float mean = total(&in[begin], columns) / count;
    for (int64_t i = begin; i < begin + columns; ++i) out[i] = in[i] - mean;
    const float scale = 1 / std::sqrt(dot(&out[begin], &out[begin], columns) / count + kEpsilon);
    for (int64_t i = begin; i < begin + columns; ++i) out[i] *= scale;
    scales[row] = scale;
  }
};

struct NormalizeGradient {
  static constexpr std::string_view kName = "normalize gradient";
  Floats normal;  // what Normalize gave
  Floats scales;  // likewise
  Floats gradient;
  std::span<float> out;
  int64_t columns = 1;
  bool accumulate = false;

  auto operands() { return std::tie(normal, scales, gradient, out); }
  int64_t size() const { return std::ssize(scales); }
  SPATE_PORTABLE void operator()(int64_t row) const {
    const int64_t begin = row * columns;
    const auto count = static_cast<float>(columns);
    const float mean = total(&gradient[begin], columns) / count;
    const float along = dot(&gradient[begin], &normal[begin], columns) / count;
    const float scale = scales[row];
    for (int64_t i = begin; i < begin + columns; ++i) {
      store(out[i], scale * (gradient[i] - mean - along * normal[i]), accumulate);
    }
  }
};

}  // namespace spate::kernel
