#include "spate/io/input/infer/outcomes.h"

#include <algorithm>
#include <cmath>
#include <ranges>

#include "spate/io/input/infer/moments.h"

namespace spate::input {

std::vector<std::vector<double>> regression_labels_in(Sample sample, const std::string& column,
                                                      std::string_view decimal) {
  std::vector<std::vector<double>> values;
  Cells cells;
  for (const auto& records : sample) {
    records->read_named(column, "for --regress", cells);
    std::vector<double>& chunk = values.emplace_back(records->rows, NAN);
    for (int64_t row = 0; row < records->rows; ++row) {
      const Number number = parse_quantity(cells.single(row), records->decimal_or(decimal));
      if (!records->faults.has(row) && is_regression_label(number)) chunk[row] = number.value;
    }
  }
  return values;
}

Outcomes outcomes_of(Sample sample, const Target& target, const Labels& labels,
                     std::string_view decimal) {
  Outcomes outcomes;
  if (target.is_regression()) {
    const auto values = regression_labels_in(sample, target.name, decimal);
    const Inliers all = find_inliers(values | std::views::join | std::ranges::to<std::vector>());
    for (const std::vector<double>& chunk : values) {
      std::vector<bool>& upper = outcomes.emplace_back();
      for (const double value : chunk)
        upper.push_back(all.median < all.high ? value > all.median : value >= all.median);
    }
    return outcomes;
  }
  Cells cells;
  for (const auto& records : sample) {
    records->read_named(target.name, "for --label", cells);
    std::vector<bool>& positive = outcomes.emplace_back(records->rows);
    for (int64_t row = 0; row < records->rows; ++row) {
      positive[row] =
          !records->faults.has(row) && labels.is_positive(cells.single(row)).value_or(false);
    }
  }
  return outcomes;
}

// The share of the variance that lies between chunks is near 0 if the order is random.
bool is_sorted_by(const Outcomes& outcomes) {
  double rows = 0;
  double positives = 0;
  double within = 0;
  for (const std::vector<bool>& chunk : outcomes) {
    const auto here = static_cast<double>(std::ranges::count(chunk, true));
    rows += static_cast<double>(chunk.size());
    positives += here;
    within += here * (1 - here / static_cast<double>(chunk.size()));
  }
  return within < 0.75 * positives * (1 - positives / rows);
}

}  // namespace spate::input
