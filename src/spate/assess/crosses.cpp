#include "spate/assess/crosses.h"

#include <algorithm>
#include <cmath>
#include <numeric>
#include <ranges>
#include <set>

#include "spate/assess/features.h"
#include "spate/kernels/portable/loss.h"

namespace spate {
namespace {

// What is left of each label by a model with one weight for each ID, fitted field by field.
std::vector<float> residuals_of(const IdSample& sample, const Target& target) {
  constexpr int kRounds = 3;
  constexpr float kPenalty = 8;
  std::vector<float> outputs(sample.rows(), target.prior());
  const auto loss_of_target =
      target.is_regression() ? kernel::Pointwise::kSquared : kernel::Pointwise::kLogistic;
  const auto terms = [&](int64_t row) {
    return kernel::terms_of(loss_of_target, outputs[row], sample.labels[row]);
  };
  std::vector<std::vector<float>> weights(sample.fields.size());
  for (int round = 0; round < kRounds; ++round) {
    for (auto&& [field, weight] : std::views::zip(sample.fields, weights)) {
      weight.resize(field.distinct);
      std::vector<float> steps(field.distinct), curvatures(field.distinct);
      for (const auto& [row, id] : std::views::enumerate(field.ids)) {
        const kernel::LossTerms loss = terms(row);
        steps[id] += loss.slope;
        curvatures[id] += loss.curvature;
      }
      for (auto&& [value, step, curvature] : std::views::zip(weight, steps, curvatures)) {
        step = std::clamp((step + kPenalty * value) / (curvature + kPenalty), -1.0F, 1.0F);
        value -= step;
      }
      for (const auto& [row, id] : std::views::enumerate(field.ids)) outputs[row] -= steps[id];
    }
  }
  std::vector<float> residuals(sample.rows());
  for (int64_t row = 0; row < sample.rows(); ++row) residuals[row] = terms(row).slope;
  return residuals;
}

struct Candidate {
  Cross fields;
  double evidence = 0;  // in standard deviations
  int64_t cells = 0;    // the pairs of IDs that the sample has
};

// Tests whether rows that share both IDs have residuals alike. Without an interaction the product
// of two such rows' residuals has a mean of 0, whatever the cells' sizes are.
class CrossTest {
 public:
  CrossTest(const IdSample& sample, std::span<const float> residuals, int64_t first)
      : sample_(sample), residuals_(residuals), first_(first), rows_(sample.rows()) {
    std::ranges::iota(rows_, 0);
    std::ranges::stable_sort(rows_, {}, [&](int32_t row) { return sample.fields[first].ids[row]; });
  }

  Candidate with(int64_t second) const {
    const std::vector<int32_t>& ids = sample_.fields[first_].ids;
    const IdSample::Field& other = sample_.fields[second];
    std::vector<Cell> cells(other.distinct);
    Candidate found = {.fields = {first_, second}};
    double variance = 0;
    const auto same_id = [&](int32_t a, int32_t b) { return ids[a] == ids[b]; };
    for (const auto group : std::views::chunk_by(rows_, same_id)) {
      for (const int32_t row : group) cells[other.ids[row]].add(residuals_[row]);
      for (const int32_t row : group) {
        const Cell cell = std::exchange(cells[other.ids[row]], {});
        if (cell.squares == 0) continue;
        ++found.cells;
        const double weight = 1 / (2 + cell.squares);  // so no cell outweighs the rest
        found.evidence += weight * (cell.sum * cell.sum - cell.squares);
        variance += 2 * weight * weight * (cell.squares * cell.squares - cell.fourths);
      }
    }
    found.evidence = variance > 0 ? found.evidence / std::sqrt(variance) : 0;
    return found;
  }

 private:
  struct Cell {
    double sum = 0, squares = 0, fourths = 0;  // of its rows' residuals

    void add(double residual) {
      const double square = residual * residual;
      sum += residual;
      squares += square;
      fourths += square * square;
    }
  };

  const IdSample& sample_;
  std::span<const float> residuals_;
  int64_t first_;
  std::vector<int32_t> rows_;  // in the order of the first field's IDs
};

}  // namespace

std::vector<Cross> choose_crosses(const IdSample& sample, const Schema& schema, int64_t rows) {
  constexpr double kLeastEvidence = 3;
  constexpr size_t kMostCrosses = 32;
  constexpr double kMostCells = 1 << 18;

  if (sample.rows() == 0) return {};
  std::vector<int64_t> fields;
  for (const auto& [field, space] : std::views::enumerate(schema.spaces())) {
    if (!space.is_list && !space.per_row && field < kCrossSpace) fields.push_back(field);
  }
  const std::vector<float> residuals = residuals_of(sample, schema.targets.front());
  std::vector<Candidate> candidates;
  for (size_t i = 0; i < fields.size(); ++i) {
    const CrossTest test(sample, residuals, fields[i]);
    for (const int64_t second : std::span(fields).subspan(i + 1)) {
      const Candidate candidate = test.with(second);
      if (candidate.evidence > kLeastEvidence) candidates.push_back(candidate);
    }
  }
  std::ranges::stable_sort(candidates, std::greater(), &Candidate::evidence);

  // A column's bucket and its exact value would mostly repeat each other's crosses.
  std::vector<int64_t> column_of;
  for (const auto& [column, feature] : std::views::enumerate(features_of(schema)))
    column_of.resize(feature.fields.end, column);
  std::set<Cross> columns;
  std::vector<Cross> crosses;
  double room = kMostCells * static_cast<double>(sample.rows()) / static_cast<double>(rows);
  for (const Candidate& candidate : candidates) {
    if (crosses.size() == kMostCrosses || static_cast<double>(candidate.cells) > room) continue;
    const auto [first, second] = candidate.fields;
    if (!columns.emplace(column_of[first], column_of[second]).second) continue;
    room -= static_cast<double>(candidate.cells);
    crosses.push_back(candidate.fields);
  }
  return crosses;
}

}  // namespace spate
