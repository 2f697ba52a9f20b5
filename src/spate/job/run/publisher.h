// The one way in which a trained model reaches --out, in any mode, and the rules for when it does.

#pragma once

#include <functional>
#include <optional>
#include <string>

#include "spate/io/model/model_writer.h"
#include "spate/job/run/gate.h"

namespace spate {

class RunReport;

// Among ranks each has one and makes the same calls. What throws Rejected only gives a notice under
// --force.
class Publisher {
 public:
  // All of these must outlive it.
  Publisher(const Options& options, const std::optional<BaseModel>& base, Dataset& data,
            std::optional<Dataset>& valid, Runtime& runtime, Observer& observer, RunReport& report)
      : options_(options),
        base_(base),
        data_(data),
        valid_(valid),
        runtime_(runtime),
        observer_(observer),
        report_(report) {}

  // Notes which model --out holds as the run begins. No other will be replaced.
  void begin();
  // That model's digest, or "" for none. A worker that joins a job takes the job's.
  const std::string& replaces() const { return replaces_; }
  void set_replaces(std::string digest) { replaces_ = std::move(digest); }

  // For a run that continues a model: samples the input, and gives the schema to train with.
  Schema open_gate(Schema continued);
  // Throws Rejected if that input looks broken.
  void check_input();
  // A recommender has no such gate. This gives any cause to reject one that has these figures.
  void check_lists_by(std::function<std::string(const Quality&)> check) {
    check_lists_ = std::move(check);
  }
  // Throws Rejected, unless the first rank's `cause` is "".
  void reject_for(std::string cause);

  // Commits the folder's best snapshot and writes the report, unless it throws Rejected, which
  // gives up the run's checkpoint too. With no snapshot, another worker has committed it. Returns
  // the result of the model that --out then holds.
  TrainResult publish(ModelWriter& folder, const ModelCard& record);

  // After a run has failed: commits the best snapshot, if there is one and no model is in use. It
  // waits for no other rank.
  void salvage(ModelWriter& folder, const ModelCard& record);

 private:
  std::string objection_to(ModelWriter& folder, const ModelCard& record);
  Provenance provenance_after(const RunInputs& inputs);
  void commit(ModelWriter& folder, ModelCard record);

  const Options& options_;
  const std::optional<BaseModel>& base_;
  Dataset& data_;
  std::optional<Dataset>& valid_;
  Runtime& runtime_;
  Observer& observer_;
  RunReport& report_;
  std::string replaces_;
  std::optional<Gate> gate_;
  std::function<std::string(const Quality&)> check_lists_;
};

}  // namespace spate
