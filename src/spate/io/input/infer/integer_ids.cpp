// The tests of identity and order take each distinct value as one observation. Taken by rows, a few
// busy users would make any range of user IDs look unlike the next.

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
  std::vector<double> counts;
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
      if (is_new) counts.push_back(0);
      ++counts.back();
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
bool are_round(std::span<const double> values) {
  const auto is_round = [](double value) { return std::fmod(value, 10) == 0; };
  return 2 * std::ranges::count_if(values, is_round) > std::ssize(values);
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

// Quantities pile up at round values, and at those that stand for "none", such as -1 and 999.
bool attracts_quantities(double value) {
  return value < 0 || std::fmod(value, 5) == 0 || std::fmod(value, 100) == 99;
}

// A few values, of which one is rare or absent although it lies between two common ones. How often
// a quantity occurs changes little from one value to the next, but codes are numbered at will.
bool are_codes(const DistinctValues& column) {
  constexpr size_t kMostCodes = 32;
  constexpr double kLeastDepth = 30;
  const std::vector<double>& values = column.values;
  if (values.size() > kMostCodes) return false;
  int64_t step = 0;
  for (const double value : values) step = std::gcd(step, std::llround(value - values.front()));
  for (size_t low = 0; low < values.size(); ++low) {
    double fewest = INFINITY;
    for (size_t high = low + 1; high < values.size(); ++high) {
      if (values[high] - values[high - 1] > static_cast<double>(step)) fewest = 0;
      if (!attracts_quantities(values[low]) && !attracts_quantities(values[high]) &&
          std::min(column.counts[low], column.counts[high]) >= kLeastDepth * (fewest + 1))
        return true;
      fewest = std::min(fewest, column.counts[high]);
    }
  }
  return false;
}

// For values too few for the test of their order below: whether the rate differs among them, and
// nearly all of that is a straight line through their ranks.
bool trend_predicts(std::span<const ValueTally> tallies) {
  constexpr double kSignificant = 3.5;  // standard errors
  constexpr double kLeastShare = 0.8;
  ValueTally all;
  double middle = 0;
  for (double rank = 0; const auto& [rows, positives] : tallies) {
    all = {all.rows + rows, all.positives + positives};
    middle += rows * rank++;
  }
  middle /= all.rows;
  double product = 0;
  double rank_squares = 0;
  double rate_squares = 0;
  for (double rank = 0; const ValueTally& tally : tallies) {
    const double offset = rank++ - middle;
    product += tally.rows * offset * (tally.rate() - all.rate());
    rank_squares += tally.rows * offset * offset;
    rate_squares += tally.rows * std::pow(tally.rate() - all.rate(), 2);
  }
  const double explained = product * product / rank_squares;
  return explained > kLeastShare * rate_squares &&
         explained > kSignificant * kSignificant * all.rate() * (1 - all.rate());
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
  if (are_round(column.values)) return false;
  const bool may_be_ids =
      are_long(column) ||
      (are_codes(column) && std::ranges::none_of(column.tallies, trend_predicts)) ||
      (are_serial(column) && std::ranges::any_of(column.tallies, identity_predicts));
  return may_be_ids && std::ranges::none_of(column.tallies, order_predicts);
}

// Where the IDs are dense, any number is among them. So are its neighbours then.
bool are_among_ids(std::span<const double> values, std::span<const double> ids) {
  constexpr int64_t kFewestShared = 20;
  const auto shared = [&](double shift) {
    return std::ranges::count_if(
        values, [&](double value) { return std::ranges::binary_search(ids, value + shift); });
  };
  const int64_t same = shared(0);
  return 4 * same >= std::ssize(values) && same >= kFewestShared + shared(-1) + shared(1) &&
         !are_round(values);
}

}  // namespace spate::input
