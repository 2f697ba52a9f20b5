// Judges a run that continues a model: its input before any training, and its result before that
// is published. Each check gives the cause of a rejection, or "".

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
