// Whether a model's scores for some rows have to do with their labels, and whether another model's
// are worse. Each answer comes with its standard error, so that a few rows prove nothing.

#pragma once

#include <cmath>
#include <vector>

#include "spate/assess/findings.h"

namespace spate {

// One target of some rows, in its own unit.
struct Scored {
  struct Row {
    double score = 0;
    double label = 0;
    double weight = 1;
  };

  bool regression = false;
  std::vector<Row> rows;
};

// Somers' D, or 2 AUC - 1: 1 if the scores rank the labels perfectly, 0 if they are unrelated, and
// below 0 if they rank them backwards. It does not depend on the share of positives, which drifts.
// A regression label counts as positive above its median.
struct Skill {
  double value = 0;
  double error = INFINITY;  // were they unrelated
  // What it would be if the scores were right. A model promises little of IDs that it has not seen.
  double promised = 0;
};

Skill skill_of(const Scored& scored);
// About the same, from the figures of one target. 0 if it has none.
double skill_shown_by(const Quality& quality);

// How much greater the loss is after than before, on the same rows, as a share of that of always
// giving their mean.
Importance rise_in_loss(const Scored& before, const Scored& after);

}  // namespace spate
