// How a row's weights start and how they learn.

#pragma once

#include <algorithm>
#include <bit>
#include <cmath>
#include <cstdint>
#include <cstring>
#include <span>

#include "spate/base/random.h"
#include "spate/embedding/row.h"
#include "spate/embedding/table_options.h"

namespace spate {

// Four floats are the widest vector that every x86-64 and AArch64 processor has. They are spelled
// out because a compiler may not reorder a sum, and is slow to start on loops as short as a row.
inline constexpr size_t kRowLanes = 4;
using RowLanes = float __attribute__((vector_size(kRowLanes * sizeof(float))));

inline RowLanes load_lanes(const float* first) {
  RowLanes lanes;
  std::memcpy(&lanes, first, sizeof lanes);
  return lanes;
}

inline void store_lanes(RowLanes lanes, float* first) { std::memcpy(first, &lanes, sizeof lanes); }

inline float mean_square(std::span<const float> values) {
  RowLanes sums = {};
  size_t i = 0;
  for (; i + kRowLanes <= values.size(); i += kRowLanes) {
    sums += load_lanes(&values[i]) * load_lanes(&values[i]);
  }
  float sum = (sums[0] + sums[2]) + (sums[1] + sums[3]);
  for (; i < values.size(); ++i) sum += values[i] * values[i];
  return sum / static_cast<float>(values.size());
}

inline void add_scaled(std::span<float> to, float scale, std::span<const float> values) {
  size_t i = 0;
  for (; i + kRowLanes <= to.size(); i += kRowLanes) {
    store_lanes(load_lanes(&to[i]) + scale * load_lanes(&values[i]), &to[i]);
  }
  for (; i < to.size(); ++i) to[i] += scale * values[i];
}

inline void initialize_weights(const TableOptions& options, uint64_t key,
                               std::span<float> weights) {
  // Sixteen random bits are plenty for a first value, so each draw gives four.
  using Draw = int16_t __attribute__((vector_size(sizeof(uint64_t))));
  Random random(hash_of(options.seed, key));
  const auto next = [&] {
    return (__builtin_convertvector(std::bit_cast<Draw>(random.next()), RowLanes) + 0.5F) *
           (options.init_scale * 0x1p-15F);
  };
  const auto dim = static_cast<size_t>(options.dim);
  size_t i = 0;
  for (; i + kRowLanes <= dim; i += kRowLanes) store_lanes(next(), &weights[i]);
  for (; i < dim; ++i) weights[i] = next()[0];
  std::ranges::fill(weights.subspan(dim), 0.0F);
}

// It depends on the row alone, so a pull and its push agree unless another worker's push to the
// row comes between them.
inline bool sits_out(const TableOptions& options, Row row) {
  return options.id_dropout > 0 && row.shows() > 0 &&
         unit_interval(hash_of(options.seed, row.key(), row.step())) *
                 (options.id_dropout + row.shows()) <
             options.id_dropout;
}

// Row-wise AdaGrad, and then the decay of that many steps.
inline void update_weights(const TableOptions& options, std::span<const float> gradient,
                           int64_t steps, float rate_scale, bool regularised, Row row) {
  const std::span<float> weights = row.weights().first(options.learnt_width());
  gradient = gradient.first(weights.size());
  const bool learns = !regularised || !sits_out(options, row);
  if (learns) row.accumulator() += mean_square(gradient);
  const float rate =
      rate_scale * options.rate / std::sqrt(options.initial_accumulator + row.accumulator());
  if (learns) add_scaled(weights, -rate, gradient);
  if (!regularised || options.decay == 0) return;

  // Weights never fade away: zeros mean a key without a row, and denormal numbers are slow.
  const float kept = std::max(std::exp(-options.decay * rate * static_cast<float>(steps)), 1e-4F);
  for (float& weight : weights) weight *= std::abs(weight) < 1e-8F ? 1 : kept;
}

}  // namespace spate
