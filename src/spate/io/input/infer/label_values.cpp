#include "spate/io/input/infer/label_values.h"

#include <algorithm>
#include <array>
#include <cmath>
#include <map>
#include <ranges>

#include "spate/base/error.h"
#include "spate/io/input/infer/moments.h"
#include "spate/io/input/limits.h"

namespace spate::input {
namespace {

using Counts = std::map<std::string, int64_t, std::less<>>;

void for_each_label(const Records& records, const std::string& column,
                    FunctionRef<void(std::string_view)> visit) {
  Cells cells;
  records.read_named(column, "for --label", cells);
  for (int64_t row = 0; row < records.rows; ++row) {
    if (!records.faults.has(row)) visit(cells.single(row));
  }
}

Counts count_values(Sample sample, const std::string& column) {
  Counts counts;
  for (const auto& records : sample) {
    for_each_label(*records, column, [&](std::string_view text) {
      if (!text.empty() && fold(text) != fold(column)) ++counts[label_text(text)];
    });
    if (counts.size() <= kMaxLabelValues) continue;
    throw InputError(
        "{}: column {} has more than {} values, but a label says only whether a row is positive. "
        "Check --label or, to predict a number, use --regress",
        records->header->file_name(), quote(column), kMaxLabelValues);
  }
  return counts;
}

int64_t count_of(const Counts& counts, std::string_view value) {
  const auto found = counts.find(value);
  return found == counts.end() ? 0 : found->second;
}

int64_t total_of(const Counts& counts) {
  return std::ranges::fold_left(counts | std::views::values, int64_t{0}, std::plus());
}

std::string quote_values(const Counts& counts) {
  const auto values = counts | std::views::keys;
  return quote_some(std::vector<std::string>(values.begin(), values.end()));
}

struct Values {
  std::vector<std::string> positive;
  std::vector<std::string> negative;
};

// The days of a folder may each spell them in their own way.
bool all_are_booleans(const Counts& counts) {
  return std::ranges::all_of(counts | std::views::keys, [](std::string_view value) {
    return parse_boolean(value).has_value();
  });
}

// The usual pair that most rows keep to. Any value but a boolean then makes its row bad.
bool choose_usual_pair(const Counts& counts, Values& values) {
  using Pair = std::pair<std::string_view, std::string_view>;
  constexpr std::array<Pair, 6> kPairs = {
      {{"1", "0"}, {"1", "-1"}, {"true", "false"}, {"yes", "no"}, {"t", "f"}, {"y", "n"}}};
  const auto rows_of = [&](const Pair& pair) {
    return count_of(counts, pair.first) + count_of(counts, pair.second);
  };
  const Pair best = std::ranges::max(kPairs, {}, rows_of);
  const int64_t others = total_of(counts) - rows_of(best);
  if (others > 0 && !all_are_booleans(counts) &&
      (count_of(counts, best.second) == 0 || others >= rows_of(best)))
    return false;
  values.positive = {std::string(best.first)};
  values.negative = {std::string(best.second)};
  if (best.first == "1" && count_of(counts, best.second) == 0) values.negative = {"-1", "0"};
  return true;
}

std::vector<std::string> values_except(const Counts& counts, const std::vector<std::string>& some) {
  const bool booleans = all_are_booleans(counts);
  std::vector<std::string> rest;
  for (const std::string& value : counts | std::views::keys) {
    const auto is_same = [&](const std::string& other) {
      const auto boolean = booleans ? parse_boolean(other) : std::nullopt;
      return boolean ? boolean->value == parse_boolean(value)->value : other == value;
    };
    if (std::ranges::none_of(some, is_same) && !is_missing(value)) rest.push_back(value);
  }
  return rest;
}

Values infer_label(Sample sample, bool whole, const InputOptions& options, const Notify& notify,
                   Target& target) {
  const std::string& column = target.name;
  const std::string& file = sample.front()->header->file_name();
  const Counts counts = count_values(sample, column);
  if (counts.empty()) {
    throw InputError("{}: the label in column {} is missing from every row. Check --label", file,
                     quote(column));
  }

  Values values = {label_texts(options.positive), label_texts(options.negative)};
  if (values.positive.empty() && values.negative.empty()) {
    if (!choose_usual_pair(counts, values)) {
      throw InputError(
          "{}: the label in column {} has the values {}. Say which mean a click with "
          "--positive or, to predict a number, use --regress. For grades to rank by, use --rank",
          file, quote(column), quote_values(counts));
    }
  } else if (values.negative.empty()) {
    values.negative = values_except(counts, values.positive);
  } else if (values.positive.empty()) {
    values.positive = values_except(counts, values.negative);
  }

  int64_t positives = 0;
  const Labels labels({.positive = values.positive, .negative = values.negative}, {});
  for (const auto& [value, rows] : counts)
    positives += labels.is_positive(value) == true ? rows : 0;
  target.mean = static_cast<double>(positives) / static_cast<double>(total_of(counts));
  if (positives > 0 || options.positive.empty()) return values;
  const std::string message =
      fmt::format("{}: no {} has the label {} in column {}, whose values are {}. Check --positive",
                  file, whole ? "row" : "sampled row", quote_some(options.positive), quote(column),
                  quote_values(counts));
  if (whole) throw InputError("{}", message);
  notify(message);
  return values;
}

void infer_regression_scale(Sample sample, std::string_view decimal, Target& target) {
  auto values = regression_labels_in(sample, target.name, decimal) | std::views::join |
                std::ranges::to<std::vector>();
  if (std::ranges::all_of(values, [](double value) { return std::isnan(value); })) {
    throw InputError("{}: column {} has no number to predict. Check --regress and --decimal",
                     sample.front()->header->file_name(), quote(target.name));
  }
  const auto [mean, deviation] = robust_moments(std::move(values));
  target.mean = mean;
  if (std::isnormal(deviation)) target.deviation = deviation;
}

}  // namespace

void infer_targets(Sample sample, bool whole, const InputOptions& options, const Notify& notify,
                   Schema& schema) {
  const auto add = [](std::vector<std::string>& all, const std::vector<std::string>& more) {
    all.insert(all.end(), more.begin(), more.end());
    all = label_texts(std::move(all));
  };
  for (Target& target : schema.targets) {
    if (target.is_regression()) {
      infer_regression_scale(sample, schema.decimal, target);
      continue;
    }
    const auto [positive, negative] = infer_label(sample, whole, options, notify, target);
    add(schema.positive, positive);
    add(schema.negative, negative);
  }
}

void Classes::add(Sample sample, const std::string& column, const Labels& labels) {
  for (const auto& records : sample) {
    if (both()) return;
    for_each_label(*records, column, [&](std::string_view text) {
      if (const auto label = labels.is_positive(text)) (*label ? positive : negative) = true;
    });
  }
}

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
