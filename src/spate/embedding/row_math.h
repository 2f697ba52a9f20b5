// What a table's options mean for one row: its first weights, its dropout, and the RowRule by which
// it learns.

#pragma once

#include <algorithm>
#include <bit>
#include <cstdint>
#include <cstring>
#include <span>

#include "spate/base/random.h"
#include "spate/embedding/row.h"
#include "spate/embedding/table_options.h"
#include "spate/kernels/portable/table_rows.h"

namespace spate {

// Four floats are the widest vector that every x86-64 and AArch64 processor has.
inline constexpr size_t kRowLanes = 4;
using RowLanes = float __attribute__((vector_size(kRowLanes * sizeof(float))));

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
  for (; i + kRowLanes <= dim; i += kRowLanes) {
    const RowLanes values = next();
    std::memcpy(&weights[i], &values, sizeof values);
  }
  for (; i < dim; ++i) weights[i] = next()[0];
  std::ranges::fill(weights.subspan(dim), 0.0F);
}

// It depends on the row alone, so a pull and its push agree unless another worker's push to the
// row comes between them.
inline bool sits_out(const TableOptions& options, int64_t pass, Row row) {
  return options.id_dropout > 0 && options.regularises(pass) && row.shows() > 0 &&
         unit_interval(hash_of(options.seed, row.key(), row.step())) *
                 (options.id_dropout + row.shows()) <
             options.id_dropout;
}

inline kernel::RowRule rule_of(const TableOptions& options, int64_t pass, float rate_scale) {
  return {.rate = rate_scale * options.rate,
          .initial_accumulator = options.initial_accumulator,
          .decay = options.regularises(pass) ? options.decay : 0};
}

}  // namespace spate
