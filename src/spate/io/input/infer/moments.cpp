#include "spate/io/input/infer/moments.h"

#include <algorithm>
#include <cmath>
#include <functional>

namespace spate {
namespace {

void keep_finite(std::vector<double>& values) {
  std::erase_if(values, [](double value) { return !std::isfinite(value); });
}

// How far from the median an inlier lies at most. `distances` are those above 0, descending.
double inlier_reach(std::vector<double> distances, size_t values, double median) {
  constexpr size_t kFew = 3;
  constexpr double kGap = 10;        // parts a few outliers from the rest
  constexpr double kWideGap = 1000;  // parts up to 1% of the values

  const size_t spread = distances.size();
  size_t few = std::min(std::max(kFew, values / 4000), spread / 10);
  double least_scale = 0;
  if (spread < 10 * kFew && median != 0) {
    // There is too little spread to judge by, so the usual value's own size stands in for it.
    few = std::min({kFew, spread, values / 3});
    least_scale = std::abs(median);
  }
  distances.push_back(0);
  for (size_t outliers = std::max(few, spread / 100); outliers > 0; --outliers) {
    const double gap = distances[outliers - 1] / std::max(distances[outliers], least_scale);
    if (gap > (outliers <= few ? kGap : kWideGap)) return distances[outliers];
  }
  return distances.front();
}

}  // namespace

Inliers find_inliers(std::vector<double> values) {
  keep_finite(values);
  if (values.empty()) return {};
  std::ranges::sort(values);
  const double median = values[(values.size() - 1) / 2];
  std::vector<double> distances;
  for (const double value : values) {
    if (value != median) distances.push_back(std::abs(value - median));
  }
  std::ranges::sort(distances, std::greater());
  const double reach = inlier_reach(std::move(distances), values.size(), median);
  std::erase_if(values, [&](double value) { return std::abs(value - median) > reach; });
  return {values.front(), median, values.back()};
}

Moments robust_moments(std::vector<double> values) {
  keep_finite(values);
  if (values.empty()) return {};
  const Inliers inliers = find_inliers(values);
  if (inliers.low == inliers.high) return {inliers.median, 0};
  for (double& value : values) value = std::clamp(value, inliers.low, inliers.high);

  const auto count = static_cast<double>(values.size());
  const double mean = std::ranges::fold_left(values, 0.0, std::plus()) / count;
  double squares = 0;
  for (const double value : values) squares += (value - mean) * (value - mean);
  return {mean, std::sqrt(squares / count)};
}

}  // namespace spate
