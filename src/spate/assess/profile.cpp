#include "spate/assess/profile.h"

#include <algorithm>
#include <cmath>
#include <ranges>
#include <vector>

#include "spate/assess/coverage.h"
#include "spate/io/input/encode/number_coder.h"

namespace spate {
namespace {

// The inverse of normalise(), without the sign. What that clamped comes back as the bound.
double size_of(float normalised, const NumberScale& scale) {
  return scale.unit * std::expm1(std::abs(normalised * scale.deviation + scale.mean));
}

std::optional<Magnitudes> magnitudes_between(double small, double large) {
  if (!std::isnormal(small) || !std::isnormal(large)) return std::nullopt;
  const auto magnitude = [](double size) { return std::round(100 * std::log10(size)) / 100; };
  return Magnitudes{magnitude(small), magnitude(large)};
}

// The 5th and 95th percentiles. `numbers` are normalised, which makes a missing one 0.
std::optional<Magnitudes> magnitudes_of(std::span<const float> numbers, const NumberScale& scale) {
  constexpr size_t kFewestNumbers = 30;
  const float zero = input::normalise(0, scale);
  const bool zero_is_clamped = std::abs(zero) == input::kMostDeviations;  // as other values may be
  std::vector<double> sizes;
  for (const float number : numbers) {
    if (number != 0 && (number != zero || zero_is_clamped)) sizes.push_back(size_of(number, scale));
  }
  if (sizes.size() < kFewestNumbers) return std::nullopt;
  const auto ranked = [&](int64_t place) {
    std::ranges::nth_element(sizes, sizes.begin() + place);
    return sizes[place];
  };
  const int64_t tail = std::ssize(sizes) / 20;
  const double small = ranked(tail);
  return magnitudes_between(small, ranked(std::ssize(sizes) - 1 - tail));
}

// A list of numbers is known by its last, as it is to the coverage meter.
std::vector<float> last_numbers_of(const Feature& feature, const Batch& batch) {
  const auto all = batch.inputs.numbers.host<const float>();
  const int64_t width = std::ssize(all) / batch.rows;
  std::vector<float> numbers(batch.rows);
  for (int64_t row = 0; row < batch.rows; ++row)
    numbers[row] = all[row * width + feature.numbers.end - 1];
  return numbers;
}

}  // namespace

// A scale's unit is the 5th percentile of the sizes, and its outer edges lie in the tails.
std::optional<Magnitudes> Magnitudes::in_schema(const SchemaColumn& column) {
  if (column.scales.empty() || column.scales.back().edges.empty()) return std::nullopt;
  const NumberScale& scale = column.scales.back();
  const auto as_read = [&](double size) { return size_of(input::normalise(size, scale), scale); };
  const double large = std::max({scale.unit, -scale.edges.front(), scale.edges.back()});
  const double sign = scale.mean < 0 ? -1 : 1;
  return magnitudes_between(as_read(sign * scale.unit), as_read(sign * large));
}

Profile Profile::of(const Batch& sample, const Schema& schema, Embeddings& table) {
  const auto keys = sample.keys.keys.host<const uint64_t>();
  std::vector<float> table_rows(keys.size() * table.width());
  table.look_up(keys, table_rows);
  if (sample.rows == 0) return {};

  CoverageMeter coverage_meter(schema);
  coverage_meter.add(sample, table_rows);
  Profile profile = {.rows = sample.rows, .coverage = coverage_meter.coverage()};
  const std::vector<Feature> features = features_of(schema);
  for (const auto& [i, feature] : std::views::enumerate(features)) {
    const SchemaColumn& column = *schema.find(feature.name);
    if (column.kind == SchemaColumn::Kind::kId)
      profile.distinct_ids[column.name] = coverage_meter.distinct_ids(i);
    if (column.scales.empty() || column.kind == SchemaColumn::Kind::kVector) continue;

    const NumberScale& scale = column.scales.back();
    const std::vector<float> numbers = last_numbers_of(feature, sample);
    if (const auto found = magnitudes_of(numbers, scale)) profile.magnitudes[column.name] = *found;
    // Without a key, a missing number looks like the mean. That is a common value only in a column
    // of very few.
    if (!feature.missing_key && column.distinct > 3) {
      profile.coverage.missing[column.name] =
          static_cast<double>(std::ranges::count(numbers, 0.0F)) / static_cast<double>(sample.rows);
    }
  }
  return profile;
}

}  // namespace spate
