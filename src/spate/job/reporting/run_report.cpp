#include "spate/job/reporting/run_report.h"

#include <nlohmann/json.hpp>

#include "spate/io/input/redact.h"
#include "spate/io/model/own_file.h"
#include "spate/job/reporting/summary.h"

namespace spate {
namespace {

using report::Journal;

constexpr int64_t kSampledValidationRows = 4096;

// Scoring a row takes about a third of the time of training on it, so importance adds about a
// hundredth to a run. The first rank does it alone.
ImportanceSample::Effort effort_after(const TrainResult& run) {
  constexpr int64_t kTrainedForEachScored = 32;
  return {.scorings =
              std::clamp<int64_t>(run.rows / run.ranks / kTrainedForEachScored, 1 << 15, 1 << 19),
          .fewest_rows = 64};
}

std::vector<report::ModelFacts::Size> memory_of(const ModelSummary& model) {
  const TrainResult& run = model.training;
  std::vector<report::ModelFacts::Size> sizes = {{"Peak resident", run.peak_rss_bytes}};
  for (const auto& [place, bytes] : run.peak_bytes) {
    sizes.push_back({fmt::format("Pool on {}, reserved", place), run.reserved_bytes.at(place)});
    sizes.push_back({fmt::format("Pool on {}, peak in use", place), bytes});
  }
  sizes.insert(sizes.end(), {{"Table", run.kept.table_bytes},
                             {"Dense weights", model.dense_weights * sizeof(float)},
                             {"Model on disk", model.bytes_on_disk}});
  return sizes;
}

// What is left of an earlier run must not pass for this one's.
void replace_or_remove(const OwnFile& file, std::string_view text, Observer& observer) {
  if (file.is_taken()) {
    return observer.notice(fmt::format(
        "{} is not a file that Spate wrote, so it was left alone. Move it, to get the next run's",
        file.path().string()));
  }
  try {
    file.write(text);
  } catch (const IoError& error) {
    file.remove();
    observer.notice(fmt::format("the model is whole, but: {}", error.what()));
  }
}

}  // namespace

// Every pass has the same rows, so it samples only until it has been through them once.
class RunReport::SampledReader final : public Reader {
 public:
  SampledReader(RunReport& report, std::unique_ptr<Reader> rows)
      : report_(report), rows_(std::move(rows)) {}

  void start(Position from) override {
    rows_->start(from);
    const std::scoped_lock lock(report_.mutex_);
    sample_ = report_.sample_
                  ? nullptr
                  : std::make_shared<RowSample>(report_.plan_->card.schema, kSampledValidationRows,
                                                report_.runtime_.allocator());
  }

  std::optional<Batch> next() override {
    std::optional<Batch> batch = rows_->next();
    if (!sample_) return batch;
    const Span span(report_.runtime_.tracer(), "sample for the report");
    if (batch) {
      sample_->add(*batch);
    } else {
      sample_->finish();
      const std::scoped_lock lock(report_.mutex_);
      report_.sample_ = std::move(sample_);
    }
    return batch;
  }

 private:
  RunReport& report_;
  std::unique_ptr<Reader> rows_;
  std::shared_ptr<RowSample> sample_;
};

std::stop_token RunReport::Notes::stop_token() const { return report_.observer_.stop_token(); }

void RunReport::Notes::notice(std::string_view sentence) {
  constexpr size_t kMostNotes = 50;
  report_.observer_.notice(sentence);
  const std::scoped_lock lock(report_.mutex_);
  if (said.size() < kMostNotes) said.emplace_back(sentence);
}

std::unique_ptr<Reader> RunReport::watch(std::unique_ptr<Reader> rows) {
  const std::scoped_lock lock(mutex_);
  watching_ = true;
  if (!runtime_.ranks().rank().is_first()) return rows;
  return std::make_unique<SampledReader>(*this, std::move(rows));
}

void RunReport::lap(Journal::Phase phase) {
  const Clock::time_point now = Clock::now();
  journal_.spend(phase, std::chrono::duration<double>(now - std::exchange(last_lap_, now)).count());
}

void RunReport::started(const Progress& progress) {
  const std::scoped_lock lock(mutex_);
  lap(Journal::kStarting);
  journal_.start(progress);
}

void RunReport::stepped(const Progress& progress) {
  const std::scoped_lock lock(mutex_);
  lap(Journal::kTraining);
  journal_.add(progress);
}

void RunReport::validated(PassResult pass) {
  pass.quality.name_after(plan_->card.schema.targets);
  const std::scoped_lock lock(mutex_);
  lap(watching_ || pass.quality.recall ? Journal::kValidating : Journal::kTraining);
  journal_.add(pass);
}

void RunReport::saved() {
  const std::scoped_lock lock(mutex_);
  lap(Journal::kSaving);
}

void RunReport::keep(const Quality& quality, NamedTensors dense, Embeddings& table) {
  const Schema& schema = plan_->card.schema;
  Allocator& allocator = runtime_.allocator();
  std::unique_lock lock(mutex_);
  if (!watching_ || quality.rows == 0) return;
  const auto sample = sample_ ? sample_ : std::make_shared<RowSample>(schema, 0, allocator);
  lock.unlock();  // the table may be slow to answer

  const Span span(runtime_.tracer(), "sample for the report");
  ImportanceSample importance(sample, schema, std::move(dense), table, allocator);
  lock.lock();
  importance_.emplace(std::move(importance));
  importance_loss_ = quality.loss();
}

const ImportanceSample* RunReport::importance_of(const Quality& quality) const {
  return importance_ && importance_loss_ == quality.loss() ? &*importance_ : nullptr;
}

ColumnShares RunReport::unseen(const Quality& quality) const {
  const std::scoped_lock lock(mutex_);
  const ImportanceSample* importance = importance_of(quality);
  return importance != nullptr ? importance->unseen() : ColumnShares();
}

nlohmann::json RunReport::with_journal(nlohmann::json run_state) const {
  const std::scoped_lock lock(mutex_);
  run_state["journal"] = journal_.save();
  return run_state;
}

void RunReport::recall(const ModelReader& checkpoint) {
  const nlohmann::json& state = checkpoint.run_state();
  if (!state.contains("journal")) return;
  const std::scoped_lock lock(mutex_);
  journal_ = Journal::restore(state["journal"], plan_->card.schema.targets);
}

void RunReport::forget() {
  const std::scoped_lock lock(mutex_);
  journal_ = {};
}

void RunReport::finish(const TrainResult& result, bool commits,
                       FunctionRef<void(const std::optional<SampleFindings>&)> commit) {
  const std::scoped_lock lock(mutex_);
  const bool writes = runtime_.ranks().rank().is_first() &&
                      (commits || importance_of(result.kept.quality) != nullptr);
  lap(Journal::kSaving);
  std::optional<SampleFindings> findings = writes ? measure_importance(result) : std::nullopt;
  lap(Journal::kReporting);
  if (commits) commit(findings);
  lap(Journal::kSaving);
  if (writes) write_files(std::move(findings));
}

// The work is bounded and the model is not yet committed, so neither a stop request nor a failure
// here may end the run.
std::optional<SampleFindings> RunReport::measure_importance(const TrainResult& result) {
  const ImportanceSample* importance = importance_of(result.kept.quality);
  if (importance == nullptr) return std::nullopt;
  const Span span(runtime_.tracer(), "permute for the report");
  try {
    return importance->permute(plan_->recipe, plan_->schedule.validation_negative_weight,
                               effort_after(result), runtime_, {});
  } catch (const Error& error) {
    observer_.notice(fmt::format("the report has no importance of columns: {}", error.what()));
    return std::nullopt;
  }
}

void RunReport::write_files(std::optional<SampleFindings> findings) {
  const Span span(runtime_.tracer(), "write the report");
  const ModelSummary model = summarise(ModelReader(out_), out_, runtime_.allocator());
  const KeptModel& kept = model.training.kept;
  const Journal::Pass* pass = journal_.pass_with(kept.quality);  // which has its curves too
  const report::RunFacts facts = {
      .model = facts_of(model),
      .journal = journal_,
      .quality = pass != nullptr ? pass->quality : kept.quality,
      .measured_on = "On " + validation_of(kept),
      .columns = feature_names(model.schema),
      .coverage = Norm::of(model.schema, kept.quality, kept.unseen).coverage(),
      .findings = std::move(findings),
      .input_wait_share = model.training.input_wait_share,
      .memory = memory_of(model)};
  replace_or_remove(metrics_file(out_), as_json_lines(model, journal_, facts.findings), observer_);
  std::vector<std::string> notes = notes_.said;
  for (std::string& note : notes) note = redact_values(note, model.schema.names());
  replace_or_remove(report_file(out_), report::training_page(facts, notes), observer_);
}

}  // namespace spate
