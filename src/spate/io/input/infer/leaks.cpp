// A column sorts rows into kinds: by whether it is missing, by its ID, or by its quantile. Each
// row's target is then guessed as the mean of the other rows of its kind. No row helps to guess
// itself, so IDs that never repeat predict nothing.

#include "spate/io/input/infer/leaks.h"

#include <fmt/format.h>

#include <algorithm>
#include <array>
#include <cmath>
#include <numeric>
#include <ranges>

#include "spate/base/deduplicator.h"
#include "spate/base/random.h"
#include "spate/io/input/encode/keys.h"
#include "spate/io/input/encode/labels.h"
#include "spate/io/input/in_order.h"
#include "spate/io/input/text/times.h"

namespace spate::input {
namespace {

constexpr double kGivenAway = 0.95;  // of the target's variance
constexpr size_t kFewestRowsToJudge = 64;
constexpr size_t kMostRowsToJudge = 2048;

// A row of the sample, and its target.
struct LabelledRow {
  size_t chunk;
  int64_t row;
  double target;
};

// For each value, how many are smaller.
std::vector<size_t> ranks_of(std::span<const double> values) {
  std::vector<size_t> order(values.size());
  std::ranges::iota(order, size_t{0});
  std::ranges::sort(order, {}, [&](size_t i) { return values[i]; });
  std::vector<size_t> ranks(values.size());
  for (size_t i = 1; i < order.size(); ++i) {
    ranks[order[i]] = values[order[i]] == values[order[i - 1]] ? ranks[order[i - 1]] : i;
  }
  return ranks;
}

// The rows that have the target: its negatives or regression labels, and its positives.
std::array<std::vector<LabelledRow>, 2> rows_with(const Target& target, Sample sample,
                                                  const Schema& schema, const Labels& labels) {
  std::array<std::vector<LabelledRow>, 2> found;
  Cells cells;
  for (size_t chunk = 0; chunk < sample.size(); ++chunk) {
    const Records& records = *sample[chunk];
    const std::optional<size_t> column = records.header->find(target.name);
    if (!column) continue;
    records.read(*column, cells);
    for (int64_t row = 0; row < records.rows; ++row) {
      if (records.faults.has(row)) continue;
      if (target.is_regression()) {
        const Number number = parse_quantity(cells.single(row), records.decimal_or(schema.decimal));
        if (is_regression_label(number)) found[0].push_back({chunk, row, number.value});
      } else if (const std::optional<bool> positive = labels.is_positive(cells.single(row))) {
        found[*positive ? 1 : 0].push_back({chunk, row, *positive ? 1.0 : 0.0});
      }
    }
  }
  return found;
}

// A label has as many of each class, so that a rare one is no easier to guess. A regression target
// has its ranks, so that a few large ones do not decide. They are in the order of their chunks.
std::vector<LabelledRow> rows_to_judge(const Target& target, Sample sample, const Schema& schema,
                                       const Labels& labels) {
  std::array<std::vector<LabelledRow>, 2> rows = rows_with(target, sample, schema, labels);
  const size_t each = target.is_regression()
                          ? kMostRowsToJudge
                          : std::min({rows[0].size(), rows[1].size(), kMostRowsToJudge / 2});
  std::vector<LabelledRow> labelled_rows;
  for (std::vector<LabelledRow>& some : rows) {
    Random(0).shuffle(std::span(some));
    std::ranges::copy(some | std::views::take(each), std::back_inserter(labelled_rows));
  }
  std::ranges::sort(labelled_rows, {}, &LabelledRow::chunk);

  std::vector<double> targets(labelled_rows.size());
  std::ranges::transform(labelled_rows, targets.begin(), &LabelledRow::target);
  for (size_t i = 0; const size_t rank : ranks_of(targets)) {
    labelled_rows[i++].target = static_cast<double>(rank);
  }
  return labelled_rows;
}

// `kinds` has a hash for each row.
bool gives_away(std::span<const uint64_t> kinds, std::span<const LabelledRow> labelled_rows) {
  struct Total {
    double targets = 0;
    double rows = 0;
  };
  std::vector<int32_t> places(kinds.size());
  std::vector<Total> totals(Deduplicator().run(kinds, places).size());
  double mean = 0;
  for (const auto& [place, labelled] : std::views::zip(places, labelled_rows)) {
    totals[place] = {totals[place].targets + labelled.target, totals[place].rows + 1};
    mean += labelled.target / static_cast<double>(labelled_rows.size());
  }
  double errors = 0;
  double variance = 0;
  for (const auto& [place, labelled] : std::views::zip(places, labelled_rows)) {
    const auto [targets, rows] = totals[place];
    const double guess = rows > 1 ? (targets - labelled.target) / (rows - 1) : mean;
    errors += std::pow(labelled.target - guess, 2);
    variance += std::pow(labelled.target - mean, 2);
  }
  return errors < (1 - kGivenAway) * variance;
}

// A column's values in those rows.
struct ColumnValues {
  std::vector<uint64_t> missing;
  std::vector<uint64_t> ids;
  std::vector<double> sizes;  // of numbers and dates; the lowest of all where there is none

  ColumnValues(const SchemaColumn& column, std::span<const LabelledRow> labelled_rows,
               Sample sample, const Schema& schema) {
    Cells cells;
    for (size_t read = SIZE_MAX; const LabelledRow& labelled : labelled_rows) {
      const Records& records = *sample[labelled.chunk];
      if (std::exchange(read, labelled.chunk) != labelled.chunk) {
        records.read_named(column.name, "that the first file has", cells);
      }
      const auto values = cells.of(labelled.row);
      missing.push_back(std::ranges::all_of(values, is_missing, trim) ? 1 : 0);
      uint64_t& id = ids.emplace_back();
      for (const std::string_view value : values) id = key_of(id_text(value), id);
      if (column.kind == SchemaColumn::Kind::kId) continue;

      const std::string_view text = cells.single(labelled.row);
      const Number number = parse_quantity(text, records.decimal_or(schema.decimal));
      if (number.state == Number::State::kValue) {
        sizes.push_back(number.value);
      } else {
        const std::optional<Moment> moment = parse_moment(text, schema.date_order);
        sizes.push_back(moment ? moment->seconds : -INFINITY);
      }
    }
  }

  // Their number is even, so that an edge lies between a label's two classes.
  std::vector<uint64_t> quantiles() const {
    const size_t count = std::min<size_t>(64, 2 * (sizes.size() / 16));
    std::vector<uint64_t> found;
    for (const size_t rank : ranks_of(sizes)) found.push_back(rank * count / sizes.size());
    return found;
  }
};

// What it is of the column that gives the target away, if anything.
std::string_view tell_of(const ColumnValues& column, std::span<const LabelledRow> labelled_rows) {
  if (gives_away(column.missing, labelled_rows)) return "whether it is missing";
  if (gives_away(column.ids, labelled_rows)) return "its value";
  if (!column.sizes.empty() && gives_away(column.quantiles(), labelled_rows)) return "its order";
  return {};
}

}  // namespace

void notice_leaks(Sample sample, const Schema& schema, const InputOptions& options,
                  const Notify& notify, TaskPool& pool) {
  const Labels labels(schema, options);
  for (const Target& target : schema.targets) {
    const std::vector<LabelledRow> labelled_rows = rows_to_judge(target, sample, schema, labels);
    if (labelled_rows.size() < kFewestRowsToJudge) continue;
    std::vector<std::string_view> tells(schema.columns.size());
    parallel_for_in_order(pool, std::ssize(tells), [&](int64_t i) {
      const SchemaColumn& column = schema.columns[i];
      if (!column.is_feature() || column.kind == SchemaColumn::Kind::kVector || column.join) return;
      tells[i] = tell_of(ColumnValues(column, labelled_rows, sample, schema), labelled_rows);
    });
    for (const auto& [column, tell] : std::views::zip(schema.columns, tells)) {
      if (tell.empty()) continue;
      notify(fmt::format(
          "column {} gives the label away: {} alone predicts {} almost perfectly. If it is not "
          "known when a row is scored, leave it out with --ignore",
          quote(column.name), tell, quote(target.name)));
    }
  }
}

}  // namespace spate::input
