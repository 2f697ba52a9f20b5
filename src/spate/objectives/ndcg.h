// The normalised discounted cumulative gain (Järvelin and Kekäläinen, 2002).

#pragma once

#include <cmath>
#include <cstdint>
#include <optional>
#include <span>

namespace spate {

// How many of a list's first rows count, unless the user says.
inline constexpr int64_t kUsualTop = 10;

// `place` is from 0.
inline double discount_at(int64_t place) { return 1 / std::log2(static_cast<double>(place) + 2); }

struct GradedRow {
  float score = 0;
  float grade = 0;  // its gain is 2^grade - 1
};

// Of a group's `top` rows by score. Rows of equal score share their gains, so their order does not
// matter. Nothing if no row has a gain. It reorders the rows.
std::optional<double> ndcg_of(std::span<GradedRow> group, int64_t top);

}  // namespace spate
