// Each column's importance by permutation: how much worse a model scores when that column's values
// are shuffled among the rows.

#pragma once

#include <deque>
#include <vector>

#include "spate/assess/findings.h"
#include "spate/assess/row_sample.h"
#include "spate/base/task_pool.h"
#include "spate/data/reader.h"

namespace spate {

// Gives the first rows of a sample as they are, and then once for each column with that one
// shuffled. The sample must outlive it.
class Permutations final : public Reader {
 public:
  Permutations(const Schema& schema, const RowSample& sample, int64_t rows, TaskPool& pool);

  void start(Position /*from*/) override;
  std::optional<Batch> next() override;

 private:
  void make_more();

  std::vector<Feature> features_;
  const RowSample& sample_;
  int64_t rows_;
  TaskPool& pool_;
  int64_t made_ = 0;  // batches
  std::deque<Batch> ready_;
};

// Takes the scores of those batches, in order.
class PermutedScores {
 public:
  // `negative_weight` is as in Metrics.
  PermutedScores(const Schema& schema, int64_t rows, double negative_weight);

  void add(const Outcomes& outcomes);
  SampleFindings finish() const;

 private:
  // A row as it is, for one target.
  struct Plain {
    float output;
    float label;
    double weight;
    double loss;  // weighted
  };

  // Of the rows' rises in loss.
  struct Sums {
    double rises = 0;
    double squares = 0;
  };

  std::vector<SampleFindings::Band> bands_of(size_t target) const;

  std::vector<Feature> features_;
  std::vector<Target> targets_;
  int64_t rows_;
  double negative_weight_;

  int64_t taken_ = 0;
  std::vector<std::vector<Plain>> plain_;  // by target and row
  std::vector<std::vector<Sums>> sums_;    // by target and feature
};

}  // namespace spate
