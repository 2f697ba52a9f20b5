#include "spate/objectives/metrics.h"

#include <algorithm>
#include <bit>
#include <cmath>
#include <numeric>
#include <ranges>
#include <tuple>

namespace spate {
namespace {

constexpr size_t kBands = 64;
constexpr std::array kFigures = {&Quality::auc,         &Quality::logloss,
                                 &Quality::calibration, &Quality::normalized_entropy,
                                 &Quality::rmse,        &Quality::r2};

constexpr std::array kListFigures = {&Quality::ndcg,           &Quality::recall,
                                     &Quality::coverage,       &Quality::popular_ndcg,
                                     &Quality::popular_recall, &Quality::popular_coverage};

// In the order in which they are saved.
constexpr std::array kSums = {
    &MetricSums::rows,           &MetricSums::weight, &MetricSums::log_loss,
    &MetricSums::scores,         &MetricSums::labels, &MetricSums::regression_weight,
    &MetricSums::squared_errors, &MetricSums::shifts, &MetricSums::squared_shifts};

// Metrics and qualities are saved as a record for each target, which starts with its length.
void append_record(std::vector<double>& saved, std::span<const double> record) {
  saved.push_back(static_cast<double>(record.size()));
  saved.insert(saved.end(), record.begin(), record.end());
}

// What is saved of lists follows the records, after this in place of a length.
constexpr double kListsFollow = -1;

// It leaves what follows them in `saved`.
std::vector<std::span<const double>> take_records(std::span<const double>& saved, size_t shortest) {
  std::vector<std::span<const double>> records;
  while (!saved.empty() && saved[0] >= static_cast<double>(shortest) &&
         saved[0] < static_cast<double>(saved.size())) {
    records.push_back(saved.subspan(1, static_cast<size_t>(saved[0])));
    saved = saved.subspan(1 + records.back().size());
  }
  return records;
}

int64_t count_of(double rows) { return rows >= 0 && rows < 0x1p53 ? std::llround(rows) : 0; }

std::vector<double> record_of(const Quality& quality) {
  std::vector<double> record = {static_cast<double>(quality.rows)};
  for (const auto figure : kFigures) record.push_back((quality.*figure).value_or(NAN));
  for (const ScoreBand& band : quality.bands) {
    record.insert(record.end(), {band.score, band.positives, band.negatives});
  }
  if (quality.bias) record.push_back(*quality.bias);
  return record;
}

Quality quality_in(std::span<const double> record) {
  Quality quality = {.rows = count_of(record[0])};
  size_t at = 1;
  for (const auto figure : kFigures) {
    if (const double value = record[at++]; std::isfinite(value)) quality.*figure = value;
  }
  for (; at + 3 <= record.size() && quality.bands.size() < kBands; at += 3) {
    quality.bands.push_back({record[at], record[at + 1], record[at + 2]});
  }
  if (at + 1 == record.size() && std::isfinite(record[at])) quality.bias = record[at];
  return quality;
}

// The shift of the logits under which the bands' scores add up to `positives`, by bisection.
double shift_to_expect(double positives, std::span<const ScoreBand> bands) {
  double low = -16;
  double high = 16;
  while (high - low > 1e-3) {
    const double shift = std::midpoint(low, high);
    double expected = 0;
    for (const ScoreBand& band : bands) {
      const double raised = band.score * std::exp(shift);
      expected += (band.positives + band.negatives) * raised / (raised + 1 - band.score);
    }
    (expected < positives ? low : high) = shift;
  }
  return std::midpoint(low, high);
}

Quality first_with_others(std::ranges::range auto&& all) {
  std::vector<Quality> others(all.begin(), all.end());
  if (others.empty()) return {};
  Quality first = std::move(others.front());
  others.erase(others.begin());
  first.others = std::move(others);
  return first;
}

}  // namespace

// A regression target's part is its loss in training, were its deviation that of these rows.
// That of lists is -log NDCG, so a gain counts by its share of what there was.
double Quality::loss() const {
  const auto own = [](const Quality& one) {
    return one.logloss.value_or((1 - one.r2.value_or(1)) / 2) -
           (one.ndcg ? std::log(*one.ndcg + 1e-6) : 0);
  };
  return std::ranges::fold_left(others | std::views::transform(own), own(*this), std::plus());
}

bool Quality::tells_models_apart() const {
  const auto varies = [](const Quality& one) { return one.auc || one.r2 || one.ndcg; };
  return varies(*this) || std::ranges::any_of(others, varies);
}

Quality& Quality::name_after(std::span<const Target> targets) {
  if (targets.empty()) return *this;
  others.resize(targets.size() - 1);
  target = targets.front().name;
  for (size_t i = 0; i < others.size(); ++i) others[i].target = targets[i + 1].name;
  return *this;
}

std::vector<double> Quality::save() const {
  std::vector<double> saved;
  append_record(saved, record_of(*this));
  for (const Quality& other : others) append_record(saved, record_of(other));
  if (top == 0) return saved;
  saved.insert(saved.end(), {kListsFollow, static_cast<double>(top)});
  for (const auto figure : kListFigures) saved.push_back((this->*figure).value_or(NAN));
  return saved;
}

Quality Quality::restore(std::span<const double> saved) {
  Quality quality = first_with_others(take_records(saved, 1 + kFigures.size()) |
                                      std::views::transform(quality_in));
  if (saved.size() != 2 + kListFigures.size() || saved[0] != kListsFollow) return quality;
  quality.top = count_of(saved[1]);
  for (const auto [figure, value] : std::views::zip(kListFigures, saved.subspan(2))) {
    if (std::isfinite(value)) quality.*figure = value;
  }
  return quality;
}

void LabelSums::add(const Outcomes& outcomes, double negative_weight) {
  const size_t targets = outcomes.targets.size();
  double positive = 0;
  double both = 0;
  for (size_t row = 0; targets > 0 && row * targets < outcomes.labels.size(); ++row) {
    const float weight = outcomes.weights.empty() ? 1 : outcomes.weights[row];
    // It is a mask, since a branch on the label would often be mispredicted.
    const uint32_t mask = -static_cast<uint32_t>(outcomes.labels[row * targets] > 0);
    positive += std::bit_cast<float>(std::bit_cast<uint32_t>(weight) & mask);
    both += weight;
  }
  positives += positive;
  all += positive + (both - positive) * negative_weight;
}

double calibrating_offset(const Quality& sample, LabelSums labels) {
  constexpr int64_t kFewestRows = 20'000;
  if (sample.rows < kFewestRows || sample.bands.empty() || !sample.others.empty() ||
      !(labels.positives > 0 && labels.positives < labels.all))
    return 0;
  double weight = 0;
  double positives = 0;
  for (const ScoreBand& band : sample.bands) {
    weight += band.positives + band.negatives;
    positives += band.positives;
  }
  const double rate = labels.positives / labels.all;
  const double by_chance = std::sqrt(rate * (1 - rate) / static_cast<double>(sample.rows));
  if (std::abs(positives / weight - rate) > 3 * by_chance) return 0;
  return shift_to_expect(weight * rate, sample.bands);
}

Quality MetricSums::quality() const {
  Quality quality = {.rows = count_of(rows)};
  if (!(weight > 0)) return quality;
  if (labels > 0) quality.calibration = scores / labels;
  if (regression_weight > 0) {
    quality.bias = (labels - scores) / weight;
    quality.rmse = std::sqrt(squared_errors / weight);
    const double spread = squared_shifts - shifts * shifts / weight;
    if (spread > 1e-9 * squared_shifts) quality.r2 = 1 - squared_errors / spread;
    return quality;
  }
  Auc::Curve curve = auc.curve(kBands);
  quality.auc = curve.area;
  quality.bands = std::move(curve.bands);
  quality.logloss = log_loss / weight;
  // Half a row of each class keeps it finite where the rows are all of one.
  const double half_row = weight / rows / 2;
  quality.bias =
      shift_to_expect(std::min(std::max(labels, half_row), weight - half_row), quality.bands);
  if (const double rate = labels / weight; quality.auc) {
    const double entropy = -rate * std::log(rate) - (1 - rate) * std::log1p(-rate);
    quality.normalized_entropy = *quality.logloss / entropy;
  }
  return quality;
}

void Metrics::add(const Outcomes& outcomes, double negative_weight) {
  const auto& [targets, logits, labels, weights, groups] = outcomes;
  targets_.resize(targets.size());
  for (size_t i = 0; i < logits.size(); ++i) {
    const size_t which = i % targets.size();
    const Target& target = targets[which];
    const double weight = (weights.empty() ? 1 : weights[i / targets.size()]) *
                          target.stands_for(labels[i], negative_weight);
    MetricSums& sums = targets_[which];
    sums.rows += 1;
    sums.weight += weight;
    sums.scores += weight * target.score(logits[i]);
    sums.labels += weight * target.value(labels[i]);
    target.objective->measure(target, logits[i], labels[i], weight, sums);
  }
  std::vector<GradedRow> group;
  for (size_t row = 0; const int32_t rows : groups) {
    for (group.clear(); std::ssize(group) < rows; ++row)
      group.push_back({logits[row], static_cast<float>(targets.front().value(labels[row]))});
    add_group(group);
  }
}

void Metrics::add_group(std::span<GradedRow> rows) {
  const std::optional<double> ndcg = ndcg_of(rows, kUsualTop);
  groups_ += 1;
  graded_groups_ += ndcg ? 1 : 0;
  ndcg_ += ndcg.value_or(0);
}

void Metrics::merge(const Metrics& other) {
  targets_.resize(std::max(targets_.size(), other.targets_.size()));
  for (auto&& [mine, theirs] : std::views::zip(targets_, other.targets_)) {
    for (const auto sum : kSums) mine.*sum += theirs.*sum;
    mine.auc.merge(theirs.auc);
  }
  groups_ += other.groups_;
  graded_groups_ += other.graded_groups_;
  ndcg_ += other.ndcg_;
}

Quality Metrics::quality() const {
  Quality quality = first_with_others(targets_ | std::views::transform(&MetricSums::quality));
  if (groups_ > 0) quality.top = kUsualTop;
  if (graded_groups_ > 0) quality.ndcg = ndcg_ / graded_groups_;
  return quality;
}

std::vector<double> Metrics::save() const {
  std::vector<double> saved;
  for (const MetricSums& sums : targets_) {
    std::vector<double> record = sums.auc.save();
    for (const auto sum : kSums | std::views::reverse) record.insert(record.begin(), sums.*sum);
    append_record(saved, record);
  }
  if (groups_ > 0) saved.insert(saved.end(), {kListsFollow, groups_, graded_groups_, ndcg_});
  return saved;
}

Metrics Metrics::restore(std::span<const double> saved) {
  Metrics metrics;
  for (const std::span<const double> record : take_records(saved, kSums.size())) {
    MetricSums& sums = metrics.targets_.emplace_back();
    for (const auto [sum, value] : std::views::zip(kSums, record)) sums.*sum = value;
    sums.auc = Auc::restore(record.subspan(kSums.size()));
  }
  if (saved.size() == 4 && saved[0] == kListsFollow)
    std::tie(metrics.groups_, metrics.graded_groups_, metrics.ndcg_) =
        std::tuple(saved[1], saved[2], saved[3]);
  return metrics;
}

}  // namespace spate
