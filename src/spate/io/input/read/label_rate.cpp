#include "spate/io/input/read/label_rate.h"

#include <algorithm>
#include <ranges>

#include "spate/io/input/infer/label_values.h"
#include "spate/io/input/read/column_filter.h"

namespace spate::input {
namespace {

// A sample is of whole chunks, so it says little where a class has files or stretches to itself.
bool misjudges_rate(Sample sample, const Target& label, const Labels& labels) {
  Classes classes;
  classes.add(sample, label.name, labels);
  return !classes.both() || is_sorted_by(outcomes_of(sample, label, labels, {}));
}

double count_rate(const Scan& scan, const Target& label, const Labels& labels) {
  struct Count {
    double rows = 0;
    double positives = 0;
  };
  const auto count = [&](const Chunk& /*chunk*/, Records& records) {
    Count found;
    Cells cells;
    records.read_named(label.name, "for --label", cells);
    for (int64_t row = 0; row < records.rows; ++row) {
      const std::optional<bool> positive = labels.is_positive(cells.single(row));
      if (!positive || records.faults.has(row)) continue;
      found.rows += 1;
      found.positives += *positive ? 1 : 0;
    }
    return std::vector{found};
  };
  Count all;
  for (const Count& found : scan.gather<Count>([](int64_t /*chunk*/) { return true; },
                                               any_of_names({label.name}), count)) {
    all.rows += found.rows;
    all.positives += found.positives;
  }
  return all.positives / std::max(all.rows, 1.0);
}

}  // namespace

CountedRates count_rates(const Scan& scan, Sample sample, const Schema& schema,
                         const Labels& labels, Tracer* tracer) {
  CountedRates rates(schema.targets.size());
  if (std::ssize(sample) == scan.chunks()) return rates;
  for (auto&& [rate, target] : std::views::zip(rates, schema.targets)) {
    if (target.is_regression() || !misjudges_rate(sample, target, labels)) continue;
    const Span span(tracer, "count the labels");
    rate = count_rate(scan, target, labels);
  }
  return rates;
}

std::vector<Classes> apply_rates(const CountedRates& rates, Sample sample, const Labels& labels,
                                 std::span<Target> targets) {
  std::vector<Classes> all;
  for (auto&& [target, rate] : std::views::zip(targets, rates)) {
    if (target.is_regression()) continue;
    Classes& classes = all.emplace_back();
    if (rate) {
      target.mean = *rate;
      classes = {.positive = *rate > 0, .negative = *rate < 1};
    } else {
      classes.add(sample, target.name, labels);
    }
  }
  return all;
}

double rarest_class_share(const Schema& schema) {
  double rarest = 1;
  for (const Target& target : schema.targets) {
    if (!target.is_regression()) rarest = std::min({rarest, target.mean, 1 - target.mean});
  }
  return rarest;
}

}  // namespace spate::input
