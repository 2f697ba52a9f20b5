#include "spate/job/recommend/list_validation.h"

#include <nlohmann/json.hpp>

#include "spate/job/recommend/list_gate.h"

namespace spate {

ListValidation::ListValidation(RunContext& run, Stepper& stepper)
    : run_(run),
      plan_(*run.plan),
      top_(*plan_.card.options.options().top),
      retriever_(retriever_on(stepper, plan_.card.schema, plan_.recipe, run.runtime,
                              run.observer.stop_token())) {}

void ListValidation::open_gate() {
  run_.publisher.reject_for(objection_to_events(*plan_.events, plan_.card.schema));
  if (run_.valid && !base_recall_) base_recall_ = measure().recall;
  run_.publisher.check_lists_by([this](const Quality& kept) {
    return objection_to_lists(plan_.measures_for_gate ? for_gate_ : UsualLists::of(kept),
                              run_.base->card.usual_lists(), base_recall_);
  });
}

Quality ListValidation::measure() {
  Quality quality = retriever_.measure(plan_.events->validation, top_, run_.ranks);
  if (plan_.measures_for_gate) for_gate_ = UsualLists::of(std::exchange(quality, {}));
  return quality;
}

std::unique_ptr<Reader> ListValidation::training_rows(const TrainingOrder& order) {
  return input::event_reader(*plan_.events, retriever_.items(), plan_.event_training, order,
                             run_.ranks.rank(), run_.runtime.allocator(),
                             run_.observer.stop_token());
}

nlohmann::json ListValidation::save() const {
  nlohmann::json saved = {{"for_gate", for_gate_}};
  if (base_recall_) saved["base_recall"] = *base_recall_;
  return saved;
}

void ListValidation::restore(const nlohmann::json& saved) {
  for_gate_ = saved.at("for_gate");
  if (saved.contains("base_recall")) base_recall_ = saved["base_recall"].get<double>();
}

}  // namespace spate
