// Follows a training run in any mode, and leaves metrics.jsonl and report.html beside its model.

#pragma once

#include <memory>
#include <mutex>
#include <optional>
#include <string>
#include <vector>

#include "spate/job/reporting/importance_sample.h"
#include "spate/job/run/plan.h"
#include "spate/report/journal.h"
#include "spate/saved/model_card.h"

namespace spate {

// Thread-safe. Among ranks each has one and makes the same calls, and the first writes.
class RunReport {
 public:
  // `out` is the model's folder. What it is given, here and in follow(), must outlive it.
  RunReport(std::string out, Runtime& runtime, Observer& observer, Clock::time_point started)
      : out_(std::move(out)), runtime_(runtime), observer_(observer), last_lap_(started) {}

  // For the input, whose notices then go to the report as well as to the user.
  Observer& input_observer() { return notes_; }
  // Before all that follows.
  void follow(const Plan& plan) { plan_ = &plan; }
  // The same validation rows, of which it keeps a sample.
  std::unique_ptr<Reader> watch(std::unique_ptr<Reader> rows);

  // Each is called when the work that it names has ended, and takes the time that was spent.
  void started(const Progress& progress);
  void stepped(const Progress& progress);
  void validated(PassResult pass);
  void saved();

  // Holds on to enough of a model to measure it when the run ends, in place of any earlier one.
  // `quality` is of its validation, and is how it is known afterwards.
  void keep(const Quality& quality, NamedTensors dense, Embeddings& table);
  // Nothing unless this process kept that model.
  ColumnShares unseen(const Quality& quality) const;

  // A checkpoint's run state with the journal so far, and the way back.
  nlohmann::json with_journal(nlohmann::json run_state) const;
  void recall(const ModelReader& checkpoint);
  // The run goes back to its start.
  void forget();

  // Measures the columns' importance, has `commit` put the model in --out, and then writes the two
  // files; failing at those is only a notice. Unless this process `commits`, another worker has,
  // and they are written again if this one has more to tell. It waits for no other rank.
  void finish(const TrainResult& result, bool commits,
              FunctionRef<void(const std::optional<SampleFindings>&)> commit);

 private:
  class SampledReader;

  class Notes final : public Observer {
   public:
    explicit Notes(RunReport& report) : report_(report) {}
    std::stop_token stop_token() const override;
    void notice(std::string_view sentence) override;

    std::vector<std::string> said;  // under the report's mutex

   private:
    RunReport& report_;
  };

  // These are called under the mutex.
  void lap(report::Journal::Phase phase);
  const ImportanceSample* importance_of(const Quality& quality) const;
  std::optional<SampleFindings> measure_importance(const TrainResult& result);
  void write_files(std::optional<SampleFindings> findings);

  const std::string out_;
  Runtime& runtime_;
  Observer& observer_;
  const Plan* plan_ = nullptr;
  mutable std::mutex mutex_;
  Notes notes_{*this};
  Clock::time_point last_lap_;
  report::Journal journal_;

  bool watching_ = false;
  std::shared_ptr<const RowSample> sample_;  // once a reader has been through all its rows
  std::optional<ImportanceSample> importance_;
  double importance_loss_ = 0;
};

}  // namespace spate
