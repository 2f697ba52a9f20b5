#include "spate/assess/permutations.h"

#include <algorithm>
#include <cmath>
#include <ranges>

namespace spate {

Permutations::Permutations(const Schema& schema, const RowSample& sample, int64_t rows)
    : features_(features_of(schema)), sample_(sample), rows_(rows) {}

std::optional<Batch> Permutations::next() {
  constexpr int64_t kBatchRows = 1024;
  const int64_t round = given_ / rows_;
  if (round > std::ssize(features_)) return std::nullopt;
  const int64_t first = given_ % rows_;
  const int64_t end = std::min(first + kBatchRows, rows_);
  given_ += end - first;
  return sample_.batch(first, end, round == 0 ? nullptr : &features_[round - 1]);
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
