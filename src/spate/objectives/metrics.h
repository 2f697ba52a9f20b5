// How good a model's scores are.

#pragma once

#include <cstdint>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include "spate/objectives/auc.h"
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
  std::span<const float> logits;   // [rows, targets]
  std::span<const float> labels;   // likewise; empty if the rows have none
  std::span<const float> weights;  // [rows]; empty if all are 1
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
  void merge(const Metrics& other);
  Quality quality() const;

  // restore() takes any values.
  std::vector<double> save() const;
  static Metrics restore(std::span<const double> saved);

 private:
  std::vector<MetricSums> targets_;
};

}  // namespace spate
