#include "spate/assess/permutations.h"

#include <algorithm>
#include <cmath>
#include <ranges>
#include <utility>

#include "spate/base/units.h"

namespace spate {

Permutations::Permutations(const Schema& schema, const RowSample& sample, int64_t rows,
                           TaskPool& pool)
    : features_(features_of(schema)), sample_(sample), rows_(rows), pool_(pool) {}

void Permutations::start(Position /*from*/) {
  made_ = 0;
  ready_.clear();
}

std::optional<Batch> Permutations::next() {
  if (ready_.empty()) make_more();
  if (ready_.empty()) return std::nullopt;
  Batch batch = std::move(ready_.front());
  ready_.pop_front();
  return batch;
}

void Permutations::make_more() {
  constexpr int64_t kBatchRows = 1024;
  const int64_t in_round = divide_up(rows_, kBatchRows);
  const int64_t left = (1 + std::ssize(features_)) * in_round - made_;
  std::deque<Batch> batches(std::min<int64_t>(left, std::clamp(pool_.threads(), 2, 16)));
  pool_.parallel_for(std::ssize(batches), [&](int64_t i) {
    const int64_t round = (made_ + i) / in_round;
    const int64_t first = (made_ + i) % in_round * kBatchRows;
    batches[i] = sample_.batch(first, std::min(first + kBatchRows, rows_),
                               round == 0 ? nullptr : &features_[round - 1]);
  });
  made_ += std::ssize(batches);
  ready_ = std::move(batches);
}

PermutedScores::PermutedScores(const Schema& schema, int64_t rows, double negative_weight)
    : features_(features_of(schema)),
      targets_(schema.targets),
      rows_(rows),
      negative_weight_(negative_weight),
      plain_(targets_.size()),
      sums_(targets_.size(), std::vector<Sums>(features_.size())) {}

void PermutedScores::add(const Outcomes& outcomes) {
  const size_t width = targets_.size();
  for (size_t row = 0; row < outcomes.weights.size(); ++row, ++taken_) {
    for (size_t target = 0; target < width; ++target) {
      const float output = outcomes.logits[row * width + target];
      const float label = outcomes.labels[row * width + target];
      const double weight =
          outcomes.weights[row] * targets_[target].stands_for(label, negative_weight_);
      const double loss = weight * targets_[target].objective->row_loss(output, label);
      if (taken_ < rows_) {
        plain_[target].push_back({output, label, weight, loss});
        continue;
      }
      const double rise = loss - plain_[target][taken_ % rows_].loss;
      Sums& sums = sums_[target][taken_ / rows_ - 1];
      sums = {sums.rises + rise, sums.squares + rise * rise};
    }
  }
}

std::vector<SampleFindings::Band> PermutedScores::bands_of(size_t target) const {
  constexpr size_t kBands = 16;
  std::vector<Plain> rows = plain_[target];
  std::ranges::sort(rows, {}, &Plain::output);
  std::vector<SampleFindings::Band> bands;
  for (size_t band = 0; band < kBands; ++band) {
    double weight = 0;
    double outputs = 0;
    double labels = 0;
    for (size_t i = rows.size() * band / kBands; i < rows.size() * (band + 1) / kBands; ++i) {
      weight += rows[i].weight;
      outputs += rows[i].weight * rows[i].output;
      labels += rows[i].weight * rows[i].label;
    }
    const Target& own = targets_[target];
    if (weight > 0) bands.push_back({own.score(outputs / weight), own.score(labels / weight)});
  }
  return bands;
}

SampleFindings PermutedScores::finish() const {
  SampleFindings findings = {.rows = rows_,
                             .targets = std::vector<SampleFindings::OfTarget>(targets_.size())};
  for (size_t target = 0; target < targets_.size(); ++target) {
    SampleFindings::OfTarget& found = findings.targets[target];
    if (targets_[target].is_regression()) found.bands = bands_of(target);
    double loss = 0;
    for (const Plain& row : plain_[target]) loss += row.loss;
    if (!(loss > 0)) continue;
    for (const auto& [feature, sums] : std::views::zip(features_, sums_[target])) {
      const double spread = sums.squares - sums.rises * sums.rises / static_cast<double>(rows_);
      found.columns[feature.name] = {sums.rises / loss, std::sqrt(std::max(spread, 0.0)) / loss};
    }
  }
  return findings;
}

}  // namespace spate
