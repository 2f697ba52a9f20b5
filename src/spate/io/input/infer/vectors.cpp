#include "spate/io/input/infer/vectors.h"

#include <fmt/format.h>
#include <xxhash.h>

#include <algorithm>
#include <cmath>
#include <map>
#include <numeric>
#include <set>

#include "spate/base/text.h"
#include "spate/io/input/encode/vector_coder.h"
#include "spate/io/input/infer/column_names.h"
#include "spate/io/input/infer/moments.h"

namespace spate::input {
namespace {

using Vectors = std::vector<std::span<const float>>;

// That of nearly all, or 0. The others are bad rows.
size_t usual_length(const Vectors& vectors) {
  std::map<size_t, int64_t> counts;
  for (const auto vector : vectors) ++counts[vector.size()];
  for (const auto [length, count] : counts) {
    if (nearly_all(count, std::ssize(vectors))) return length;
  }
  return 0;
}

double largest_element(std::span<const float> vector) {
  float largest = 0;
  for (const float value : vector) largest = std::max(largest, std::abs(value));
  return largest;
}

// One wild vector would shrink all the others to nothing.
void drop_wild_vectors(Vectors& vectors) {
  std::vector<double> sizes(vectors.size());
  std::ranges::transform(vectors, sizes.begin(), largest_element);
  const double most = find_inliers(std::move(sizes)).high;
  std::erase_if(vectors, [&](auto vector) { return largest_element(vector) > most; });
}

// For each element, the mean of term(value, element) over the vectors that have it.
std::vector<double> element_means(const Vectors& vectors, size_t length, auto term) {
  std::vector<double> sums(length);
  std::vector<double> counts(length);
  for (const auto vector : vectors) {
    for (size_t i = 0; i < length; ++i) {
      if (std::isnan(vector[i])) continue;
      sums[i] += term(double{vector[i]}, i);
      ++counts[i];
    }
  }
  for (size_t i = 0; i < length; ++i) sums[i] /= std::max(counts[i], 1.0);
  return sums;
}

// As when unrelated columns have been packed into one list.
std::string doubt_one_scale(const SchemaColumn& column, std::vector<double> variances) {
  constexpr double kMostRatio = 100;  // of deviations
  std::erase(variances, 0);
  std::ranges::sort(variances);
  if (variances.empty() ||
      variances.back() < kMostRatio * kMostRatio * variances[(variances.size() - 1) / 2])
    return "";
  return fmt::format(
      "column {} is read as a vector, with one scale for all its elements, but some vary far more "
      "than others. To scale each by itself, name it in --numeric",
      quote(column.name));
}

// `lists` has one for each good row of the sample.
std::optional<Finding> fit_vectors(Vectors lists, const SchemaColumn& prior) {
  const auto rows = static_cast<double>(lists.size());
  std::erase_if(lists, [](auto list) { return list.empty(); });
  const size_t length = usual_length(lists);
  if (length < 2) return std::nullopt;
  const auto is_time = [](double value) {
    return is_plausible_event(value) || is_plausible_event(value / 1000);
  };
  if (names_a_time(prior.name) && std::ranges::all_of(lists.front(), is_time)) return std::nullopt;

  Finding finding{.column = prior};
  SchemaColumn& column = finding.column;
  column.kind = SchemaColumn::Kind::kVector;
  column.mean_length = static_cast<double>(length);
  column.missing_share = 1 - static_cast<double>(lists.size()) / rows;
  std::erase_if(lists, [&](auto list) { return list.size() != length; });
  std::set<uint64_t> hashes;
  for (const auto list : lists) hashes.insert(XXH3_64bits(list.data(), list.size_bytes()));
  column.distinct = std::ssize(hashes);

  drop_wild_vectors(lists);
  const auto means = element_means(lists, length, [](double value, size_t /*i*/) { return value; });
  const auto variances = element_means(lists, length, [&](double value, size_t i) {
    return (value - means[i]) * (value - means[i]);
  });
  const double deviation =
      std::sqrt(std::reduce(variances.begin(), variances.end()) / static_cast<double>(length));
  const bool varies = std::isnormal(static_cast<float>(1 / deviation));
  for (const double mean : means)
    column.scales.push_back({.mean = mean, .deviation = varies ? deviation : 1});
  finding.notices = {doubt_one_scale(column, variances)};
  return finding;
}

void add_good_rows(const FloatLists& lists, const Faults& faults, Vectors& all) {
  for (int64_t row = 0; row + 1 < std::ssize(lists.offsets); ++row) {
    if (!faults.has(row)) all.push_back(lists.of(row));
  }
}

// Lists of integers are IDs. Floats have fractions, or at least are all written with a point.
bool are_written_floats(const ColumnSample& sample) {
  bool fraction = false;
  bool pointed = true;
  sample.all_values([&](std::string_view text, const ColumnSample::Part& part) {
    const Number number = parse_number(text, part.decimal);
    if (number.state != Number::State::kValue) return true;
    fraction = number.value != std::trunc(number.value);
    pointed = pointed && text.contains('.');
    return !fraction;
  });
  return fraction || pointed;
}

}  // namespace

std::optional<Finding> profile_stored_vectors(Sample sample, const SchemaColumn& column) {
  std::vector<FloatLists> chunks(sample.size());
  Vectors all;
  for (size_t i = 0; i < sample.size(); ++i) {
    const std::optional<size_t> place = sample[i]->header->find(column.name);
    if (!place || !sample[i]->read_float_lists(*place, chunks[i])) return std::nullopt;
    add_good_rows(chunks[i], sample[i]->faults, all);
  }
  return fit_vectors(std::move(all), column);
}

std::optional<Finding> profile_written_vectors(const ColumnSample& sample,
                                               const SchemaColumn& column) {
  const auto& parts = sample.parts();
  if (std::ranges::none_of(parts, [](const auto& part) { return part.cells.is_list(); }) ||
      std::ranges::any_of(parts, [](const auto& part) { return !part.cells.weights.empty(); }) ||
      !are_written_floats(sample))
    return std::nullopt;

  std::deque<FloatLists> chunks;
  Vectors all;
  int64_t numbers = 0;
  int64_t texts = 0;
  for (const ColumnSample::Part& part : parts) {
    const FloatLists& lists = chunks.emplace_back(
        parse_float_lists(part.cells, part.decimal,
                          [&](int64_t /*row*/, std::string_view /*text*/, Number::State state) {
                            ++(state == Number::State::kText ? texts : numbers);
                          }));
    numbers += std::ranges::count_if(lists.values, [](float value) { return !std::isnan(value); });
    add_good_rows(lists, part.faults, all);
  }
  if (!nearly_all(numbers, numbers + texts)) return std::nullopt;
  SchemaColumn split = column;
  split.separator = sample.separator();
  return fit_vectors(std::move(all), split);
}

}  // namespace spate::input
