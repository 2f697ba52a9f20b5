#include "spate/assess/turnover.h"

#include <algorithm>

namespace spate {
namespace {

constexpr int64_t kPeriods = 16;

bool turns_over(const IdSample::Field& field) {
  // Fewer may be the date itself, or a setting that was changed.
  constexpr int64_t kFewestIds = 10 * kPeriods;
  if (field.distinct < kFewestIds) return false;
  const int64_t rows = std::ssize(field.ids);
  std::vector<uint32_t> periods_of(field.distinct);  // a bit for each
  int64_t near = 0;
  int64_t far = 0;
  for (int64_t row = 0; row < rows; ++row) {
    const int64_t period = row * kPeriods / rows;
    const uint32_t periods = periods_of[field.ids[row]] |= 1U << period;
    if (period < kPeriods / 2) continue;
    near += periods >> (period - 1) & 1;
    far += periods >> (period - kPeriods / 2) & 1;
  }
  return 2 * near > rows / 2 && 2 * far < near;
}

}  // namespace

bool has_turnover(const IdSample& sample) { return std::ranges::any_of(sample.fields, turns_over); }

}  // namespace spate
