// What a training run does for a recommender in place of scoring validation rows.

#pragma once

#include <nlohmann/json_fwd.hpp>

#include <optional>

#include "spate/job/recommend/retriever_on.h"
#include "spate/job/run/run_context.h"

namespace spate {

// Among ranks each has one and makes the same calls.
class ListValidation {
 public:
  // Both must outlive it, and it the run's publishing.
  ListValidation(RunContext& run, Stepper& stepper);

  // Before any training, for a model that is continued. Throws Rejected if the events look broken.
  void open_gate();
  // The figures of the model as it is. They are of no users, if there are no honest ones.
  Quality measure();
  std::unique_ptr<Reader> training_rows(const TrainingOrder& order);

  // Its part of a checkpoint's run state.
  nlohmann::json save() const;
  void restore(const nlohmann::json& saved);

 private:
  RunContext& run_;
  const Plan& plan_;
  int64_t top_;
  Retriever retriever_;
  std::optional<double> base_recall_;  // on --valid
  UsualLists for_gate_;                // under Plan::measures_for_gate
};

}  // namespace spate
