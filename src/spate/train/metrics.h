// How good a model's scores are.

#pragma once

#include <array>
#include <cstdint>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include "spate/data/target.h"
#include "spate/train/auc.h"

namespace spate {

// Of a model's first target. A figure that the rows do not define is absent, such as the AUC of a
// single class or of an amount.
struct Quality {
  int64_t rows = 0;
  std::optional<double> auc;
  std::optional<double> logloss;
  std::optional<double> calibration;  // the mean score over the mean label; 1 is right
  // The log loss over that of always giving the rows' share of positives.
  std::optional<double> normalized_entropy;
  std::optional<double> rmse;  // of an amount
  std::optional<double> r2;    // the share of an amount's variance that the scores explain
  // What would calibrate the model if added to each of a label's logits, or to each amount.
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
  // All but the first are weighted. The squares are of amounts alone.
  enum Sum { kRows, kWeight, kLoss, kScores, kLabels, kAmounts, kErrors, kShifts, kSquares, kSums };

  struct OfTarget {
    std::array<double, kSums> sums = {};
    Auc auc;

    void add(const Target& target, float logit, float label, double weight);
    Quality quality() const;
  };

  std::vector<OfTarget> targets_;
};

}  // namespace spate
