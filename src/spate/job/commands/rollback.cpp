// The rollback command.

#include "spate/io/model/model_writer.h"
#include "spate/job/commands.h"

namespace spate {

RollbackResult rollback(const std::string& model, const Settings& settings, Observer& observer) {
  const ModelReader must_exist(model, Saved::kPrevious);  // a writer would create the folder
  TaskPool pool(available_cores());
  ModelWriter folder(model, pool, alone(), "spate rollback");
  const bool dropped_checkpoint = folder.roll_back(settings.options().force, observer.stop_token());
  const ModelReader restored(model);
  return {.model = model,
          .digest = restored.digest(),
          .withdrawn = restored.previous()->digest,
          .dropped_checkpoint = dropped_checkpoint};
}

}  // namespace spate
