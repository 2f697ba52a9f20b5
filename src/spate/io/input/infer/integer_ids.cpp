// Both tests take each distinct value as one observation. Taken by rows, a few busy users would
// make any range of user IDs look unlike the next.

#include "spate/io/input/infer/integer_ids.h"

#include <algorithm>
#include <cmath>
#include <numbers>
#include <numeric>
#include <ranges>

namespace spate::input {
namespace {

// The rows that have one value.
struct ValueTally {
  double rows = 0;
  double positives = 0;

  double rate() const { return positives / rows; }
};

// The distinct values in ascending order, and their tallies for each target.
struct DistinctValues {
  std::vector<double> values;
  std::vector<std::vector<ValueTally>> tallies;

  DistinctValues(std::span<const double> all, std::span<const int32_t> rows,
                 TargetOutcomes outcomes)
      : tallies(outcomes.size()) {
    std::vector<std::pair<double, int32_t>> sorted;
    sorted.reserve(all.size());
    for (const auto& [value, row] : std::views::zip(all, rows)) sorted.emplace_back(value, row);
    std::ranges::sort(sorted);
    for (const auto& [value, row] : sorted) {
      const bool is_new = values.empty() || value != values.back();
      if (is_new) values.push_back(value);
      for (auto&& [tally, outcome] : std::views::zip(tallies, outcomes)) {
        if (is_new) tally.emplace_back();
        tally.back().rows += 1;
        tally.back().positives += outcome[row] ? 1 : 0;
      }
    }
  }

  double quantile(double share) const {
    return values[std::lround(share * static_cast<double>(values.size() - 1))];
  }

  double share_that(auto holds) const {
    return static_cast<double>(std::ranges::count_if(values, holds)) /
           static_cast<double>(values.size());
  }
};

// As prices and budgets are.
bool are_round(const DistinctValues& column) {
  return column.share_that([](double value) { return std::fmod(value, 10) == 0; }) > 0.5;
}

// Eight digits or more, as phone numbers and hashes have.
bool are_long(const DistinctValues& column) {
  return column.share_that([](double value) { return std::abs(value) >= 1e7; }) >= 0.9;
}

// Many values that fill their range evenly, or are codes of one length. A quantity thins out.
bool are_serial(const DistinctValues& column) {
  constexpr size_t kFewestValues = 100;
  if (column.values.size() < kFewestValues) return false;
  const double low = column.quantile(0.02);
  const double high = column.quantile(0.98);
  if (low >= 1e5 && std::floor(std::log10(low)) == std::floor(std::log10(high))) return true;
  return std::ranges::all_of(std::views::iota(1, 10), [&](int tenths) {
    const double share = tenths / 10.0;
    return std::abs((column.quantile(share) - low) / (high - low) - share) < 0.15;
  });
}

double mean_rate(std::span<const ValueTally> tallies) {
  double sum = 0;
  for (const ValueTally& tally : tallies) sum += tally.rate();
  return sum / static_cast<double>(tallies.size());
}

// Whether rows with the same value agree in their outcomes more often than chance has it. The sum
// is divided by the size of its own terms, so one special value, such as -1, cannot decide.
bool identity_predicts(std::span<const ValueTally> tallies) {
  constexpr double kSignificant = 4;  // standard errors
  const double mean = mean_rate(tallies);
  double sum = 0;
  double squares = 0;
  for (const auto& [rows, positives] : tallies) {
    const double residual = positives - rows * mean;
    const double own = positives * std::pow(1 - mean, 2) + (rows - positives) * mean * mean;
    const double agreement = rows > 1 ? (residual * residual - own) / rows : 0;
    sum += agreement;
    squares += agreement * agreement;
  }
  return sum > kSignificant * std::sqrt(squares);
}

// Whether the rate follows the order of the values: along one of the first few cosines, as in
// Neyman's smooth test, or from each value to the next.
bool order_predicts(std::span<const ValueTally> tallies) {
  constexpr double kSignificant = 3.5;  // standard errors
  constexpr int kCosines = 8;
  // Beyond about so many rows, a value's own effect is less certain than its measured rate.
  constexpr double kRowsThatSettle = 20;
  const auto weight_of = [](const ValueTally& tally) {
    return tally.rows / (tally.rows + kRowsThatSettle);
  };
  double mean = 0;
  double weights = 0;
  for (const ValueTally& tally : tallies) {
    mean += weight_of(tally) * tally.rate();
    weights += weight_of(tally);
  }
  mean /= weights;

  std::vector<double> residuals;
  residuals.reserve(tallies.size());
  for (const ValueTally& tally : tallies)
    residuals.push_back(std::sqrt(weight_of(tally)) * (tally.rate() - mean));
  const auto count = static_cast<double>(residuals.size());
  const double squares =
      std::inner_product(residuals.begin(), residuals.end(), residuals.begin(), 0.0);
  const double neighbours =
      std::inner_product(residuals.begin() + 1, residuals.end(), residuals.begin(), 0.0);
  if (neighbours > kSignificant * squares / std::sqrt(count)) return true;

  return std::ranges::any_of(std::views::iota(1, kCosines + 1), [&](int wave) {
    double sum = 0;
    for (double place = 0.5; const double residual : residuals)
      sum += residual * std::cos(std::numbers::pi * wave * place++ / count);
    return std::abs(sum) > kSignificant * std::sqrt(squares / 2);
  });
}

}  // namespace

bool are_integer_ids(std::span<const double> values, std::span<const int32_t> rows,
                     TargetOutcomes outcomes) {
  if (values.empty()) return false;
  const DistinctValues column(values, rows, outcomes);
  if (are_round(column)) return false;
  const bool may_be_ids =
      are_long(column) ||
      (are_serial(column) && std::ranges::any_of(column.tallies, identity_predicts));
  return may_be_ids && std::ranges::none_of(column.tallies, order_predicts);
}

}  // namespace spate::input
