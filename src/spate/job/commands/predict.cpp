// The predict command.

#include <cmath>

#include "spate/io/output/score_writer.h"
#include "spate/job/commands.h"
#include "spate/job/run/out_path.h"
#include "spate/job/run/scoring.h"

namespace spate {

PredictResult predict(const std::string& model, const Settings& settings, Observer& observer,
                      Communicator& ranks) {
  require_same_settings(settings, ranks);
  Scoring scoring(model, settings, observer, ranks);
  if (!ranks.rank().is_first()) {
    NoRows none;
    scoring.run(none, [](const Step& /*step*/) {});
    scoring.notice_drift();
    return {};
  }
  const Options& options = scoring.options();
  Dataset data = scoring.open(alone());
  if (!is_standard_output(options.out)) {
    refuse_to_write_in_data("--out", options.out, options.data);
    refuse_to_write_in_model("--out", options.out, scoring.saved());
  }

  ScoreWriter writer(options.out, options.keep, scoring.schema().targets, observer.stop_token(),
                     [&](std::string_view sentence) { observer.notice(sentence); });
  scoring.run(*data.rows_to_score(scoring.schema(), kScoringBatch, options.keep),
              [&](const Step& step) { writer.write(step.outcomes.logits, step.batch.origin); });
  scoring.notice_drift();
  return {.out = options.out, .rows = writer.finish(), .bad_rows = data.bad_rows()};
}

Scores predict_in_memory(const std::string& model, const Settings& settings, Observer& observer) {
  if (settings.has("keep"))
    throw InputError("--keep copies columns into the file of --out. Give both, or neither.");
  Scoring scoring(model, settings, observer, alone());
  const std::vector<Target>& targets = scoring.schema().targets;
  Dataset data = scoring.open(alone());
  Scores scores = {.targets = std::ssize(targets)};
  scoring.run(*data.rows_to_score(scoring.schema(), kScoringBatch), [&](const Step& step) {
    auto logit = step.outcomes.logits.begin();
    for (const bool skipped : step.batch.origin.skipped) {
      for (const Target& target : targets)
        scores.values.push_back(skipped ? NAN : target.score(*logit++));
    }
  });
  scoring.notice_drift();
  return scores;
}

}  // namespace spate
