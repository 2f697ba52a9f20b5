// How good a model's scores are.

#pragma once

#include <cstdint>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include "spate/objectives/auc.h"
#include "spate/objectives/ndcg.h"
#include "spate/objectives/objective.h"

namespace spate {

// Of a model's first target. A figure that the rows do not define is absent, such as the AUC of a
// single class or of a regression target.
struct Quality {
  int64_t rows = 0;
  std::optional<double> auc;
  std::optional<double> logloss;
  std::optional<double> calibration;  // the mean score over the mean label; 1 is right
  // The log loss over that of always giving the rows' share of positives.
  std::optional<double> normalized_entropy;
  std::optional<double> rmse;  // of a regression target
  std::optional<double> r2;    // the share of its variance that the scores explain
  // What would calibrate the model if added to each of a label's logits, or to each regression
  // score.
  std::optional<double> bias;
  std::vector<ScoreBand> bands;  // of a label: enough for its ROC and calibration curves

  // Of the first `top` of each list: a group's rows by score, or a user's recommended items. For a
  // recommender, `rows` counts users.
  int64_t top = 0;  // or 0, if there are no lists
  std::optional<double> ndcg;
  std::optional<double> recall;    // the mean share of a user's later items that the list has
  std::optional<double> coverage;  // the share of all items that some list has
  // The same three for lists of the most popular items.
  std::optional<double> popular_ndcg, popular_recall, popular_coverage;

  std::string target;           // empty until name_after()
  std::vector<Quality> others;  // of the further targets

  // Over all targets: what early stopping minimises.
  double loss() const;
  // False if every target has one value in all the rows.
  bool tells_models_apart() const;
  Quality& name_after(std::span<const Target> targets);

  // Without the names. restore() takes any values.
  std::vector<double> save() const;
  static Quality restore(std::span<const double> saved);
};

// What a model gave for some rows, and what it should have.
struct Outcomes {
  std::span<const Target> targets;
  std::span<const float> logits;    // [rows, targets]
  std::span<const float> labels;    // likewise; empty if the rows have none
  std::span<const float> weights;   // [rows]; empty if all are 1
  std::span<const int32_t> groups;  // the rows of each, if they are ranked
};

// The weights of a first target's positive rows and of all rows.
struct LabelSums {
  double positives = 0;
  double all = 0;

  // `negative_weight` is as for Metrics.
  void add(const Outcomes& outcomes, double negative_weight);
};

// What to add to a model's logits, so that the scores of a sample of its rows average the share of
// positives among all of them. That is far better known than the share in the last steps. It is 0
// for anything but one label, and for a sample that is small or has another share of positives.
double calibrating_offset(const Quality& sample, LabelSums labels);

// What the figures of one target come from. All but `rows` are weighted.
struct MetricSums {
  double rows = 0;
  double weight = 0;
  double scores = 0;
  double labels = 0;  // in the column's own unit

  // An objective adds to one of these two groups, which decides the figures that there are.
  double log_loss = 0;
  Auc auc;

  double regression_weight = 0;
  double squared_errors = 0;
  double shifts = 0;  // of labels from the target's mean, which keeps the squares small
  double squared_shifts = 0;

  Quality quality() const;
};

class Metrics {
 public:
  // `negative_weight` multiplies the weights of a label's negative rows.
  void add(const Outcomes& outcomes, double negative_weight = 1);
  // A group that add() has had the rows of, but not as a group. It reorders them.
  void add_group(std::span<GradedRow> rows);
  void merge(const Metrics& other);
  Quality quality() const;

  // restore() takes any values.
  std::vector<double> save() const;
  static Metrics restore(std::span<const double> saved);

 private:
  std::vector<MetricSums> targets_;
  double groups_ = 0;
  double graded_groups_ = 0;
  double ndcg_ = 0;  // summed over those
};

}  // namespace spate
