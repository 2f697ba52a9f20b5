#include "spate/objectives/ndcg.h"

#include <algorithm>
#include <functional>
#include <ranges>

namespace spate {

std::optional<double> ndcg_of(std::span<GradedRow> group, int64_t top) {
  constexpr float kLeastGrade = 1e-4F;  // a label of grade 0 may have been rounded up
  std::ranges::sort(group, std::greater(), &GradedRow::grade);
  if (group.empty() || group.front().grade < kLeastGrade) return std::nullopt;
  // Gains are divided by 2^best, so that none overflows.
  const auto gain_of = [best = double{group.front().grade}](const GradedRow& row) {
    return row.grade < kLeastGrade ? 0 : std::exp2(row.grade - best) - std::exp2(-best);
  };
  top = std::min(top, std::ssize(group));
  double ideal = 0;
  for (int64_t place = 0; place < top; ++place) ideal += gain_of(group[place]) * discount_at(place);

  std::ranges::sort(group, std::greater(), &GradedRow::score);
  const auto are_tied = [](const GradedRow& a, const GradedRow& b) { return a.score == b.score; };
  double found = 0;
  for (int64_t place = 0; const auto tied : group | std::views::chunk_by(are_tied)) {
    if (place >= top) break;
    const double gain =
        std::ranges::fold_left(tied | std::views::transform(gain_of), 0.0, std::plus()) /
        static_cast<double>(tied.size());
    for (const int64_t end = std::min(top, place + std::ssize(tied)); place < end; ++place)
      found += gain * discount_at(place);
  }
  return found / ideal;
}

}  // namespace spate
