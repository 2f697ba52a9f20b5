// Judges a run that continues a model: its input before any training, and its result before that
// is published. Each check gives the cause of a rejection, or "".
//
// Before training, it rejects a night if a sample of about 50,000 rows has:
// - labels of one class, where the usual rate would give at least 30 rows of the other;
// - 10 times the usual rate of positives, or a tenth of it;
// - inverted labels: the old model ranks them backwards, or their rate has jumped by over 0.3 to
//   about that of the other class;
// - weights or regression targets that differ from the usual by a factor of 4 (1 + 30 / √rows);
// - an important column with under a twentieth of its usual values, and at least 200 fewer. It is
//   important if shuffling it raises the loss by 0.4% or, where that is not known, if the old model
//   loses 0.01 of AUC on the night.
//
// After training, it rejects:
// - shifted labels: the old model has under a third of its usual lead over an AUC of 0.5, and the
//   new one has not learnt them either; or neither beats chance, and the old one's run clearly did.
//   With --valid, the loss there must also have risen;
// - a model whose loss on --valid has risen by 1% of a constant score's loss (2% for a regression
//   target) while its AUC fell by 0.005, or has risen by 10%.
//
// A finding has to stand three standard errors clear of chance, so a small night passes. What is
// usual follows the published nights, so drift passes too.

#pragma once

#include <optional>
#include <string>
#include <vector>

#include "spate/assess/input_checks.h"
#include "spate/assess/row_sample.h"
#include "spate/job/run/plan.h"
#include "spate/job/run/runtime.h"

namespace spate {

// Among ranks each makes one, since they need the same scales. Only the first need check.
class Gate {
 public:
  // Samples the input and `valid`, which may be null. `schema` is the base's, as the options amend
  // it. All but that must outlive it.
  Gate(const BaseModel& base, Schema schema, const Options& options, Dataset& data, Dataset* valid,
       Runtime& runtime, std::stop_token stop);

  // The schema, with the input's own scale for weights or regression targets that are on another.
  // Their gradients would otherwise leave accumulators that stop all later learning.
  Schema schema_to_train() const;

  std::string check_input();
  // After check_input(). `record` describes the trained model.
  std::string check_model(const ModelReader& trained, const ModelCard& record);

  // After the checks: what the next night is to be compared with.
  std::vector<Norm> norms() const { return input_.next_norms(); }

 private:
  // `rise` is that of the loss on --valid.
  bool looks_shifted(size_t target, const KeptModel& kept, Importance rise) const;

  const BaseModel& base_;
  const Schema schema_;
  Runtime& runtime_;
  std::stop_token stop_;

  InputChecks input_;
  std::optional<RowSample> rows_, valid_rows_;
};

}  // namespace spate
