// The pairs of a field-weighted factorisation machine (Pan et al., 2018).

#pragma once

#include "spate/kernels/portable/sparse.h"

namespace spate::kernel {

// Where the vector of each cell is: in the row of its one key, or in a matrix of the cells.
struct CellVectors {
  Floats values;  // [keys or cells, stride], from the first column to read
  Indices index;  // [rows, fields], optional
  int64_t fields = 0;
  int64_t dim = 1;
  int64_t stride = 0;

  SPATE_PORTABLE int64_t place(int64_t row, int64_t field) const {
    return (index.empty() ? row * fields + field : index[row * fields + field]) * stride;
  }
};

// The place of two different fields among the pairs, as in Dots.
SPATE_PORTABLE inline int64_t pair_of(int64_t f, int64_t g) {
  return g < f ? pairs_among(f) + g : pairs_among(g) + f;
}

// out[row, d] = the sum over fields f > g of weights[pair_of(f, g)] in[row, f, d] in[row, g, d]
struct WeightedPairs {
  static constexpr std::string_view kName = "weighted pairs";
  CellVectors in;
  Floats weights;        // [pairs]
  std::span<float> out;  // [rows, dim]

  auto operands() { return std::tie(in.values, in.index, weights, out); }
  int64_t size() const { return std::ssize(out); }
  SPATE_PORTABLE void operator()(int64_t i) const {
    const auto value = [&](int64_t f) { return in.values[in.place(i / in.dim, f) + i % in.dim]; };
    float sum = 0;
    for (int64_t f = 1; f < in.fields; ++f) {
      sum += value(f) * sum_over(f, [&](int64_t g) { return weights[pair_of(f, g)] * value(g); });
    }
    out[i] = sum;
  }
};

// An item is one value of the vectors. With an index rows share those, so it is a whole column.
struct WeightedPairsGradient {
  static constexpr std::string_view kName = "weighted pairs gradient";
  CellVectors in;
  Floats weights;
  Floats gradient;       // [rows, dim]
  std::span<float> out;  // like `in.values`; it is added to

  auto operands() { return std::tie(in.values, in.index, weights, gradient, out); }
  int64_t size() const { return in.index.empty() ? std::ssize(gradient) * in.fields : in.dim; }
  SPATE_PORTABLE void operator()(int64_t i) const {
    const int64_t d = i % in.dim;
    const int64_t end = in.index.empty() ? i / in.dim + 1 : std::ssize(in.index);
    for (int64_t cell = i / in.dim; cell < end; ++cell) {
      const int64_t row = cell / in.fields;
      const int64_t f = cell % in.fields;
      out[in.place(row, f) + d] +=
          gradient[row * in.dim + d] * sum_over(in.fields, [&](int64_t g) {
            return g == f ? 0 : weights[pair_of(f, g)] * in.values[in.place(row, g) + d];
          });
    }
  }
};

// The weights' gradient for each run of rows, so that no item is long. An item is a pair of fields.
struct PairWeightsGradient {
  static constexpr std::string_view kName = "pair weights gradient";
  static constexpr int64_t kRun = 64;
  CellVectors in;
  Floats gradient;       // [rows, dim]
  std::span<float> out;  // [runs, pairs]

  auto operands() { return std::tie(in.values, in.index, gradient, out); }
  int64_t size() const { return std::ssize(out); }
  SPATE_PORTABLE void operator()(int64_t i) const {
    int64_t f = 1;
    int64_t g = i % pairs_among(in.fields);
    while (g >= f) g -= f++;
    const int64_t first = i / pairs_among(in.fields) * kRun;
    float sum = 0;
    for (int64_t row = first; row < first + kRun && row * in.dim < std::ssize(gradient); ++row) {
      sum += sum_over(in.dim, [&](int64_t d) {
        return gradient[row * in.dim + d] * in.values[in.place(row, f) + d] *
               in.values[in.place(row, g) + d];
      });
    }
    out[i] = sum;
  }
};

}  // namespace spate::kernel
