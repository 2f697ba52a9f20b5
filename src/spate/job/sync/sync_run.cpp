#include "spate/job/sync/sync_run.h"

#include <nlohmann/json.hpp>

#include <filesystem>

#include "spate/io/model/model_writer.h"
#include "spate/job/recommend/list_validation.h"
#include "spate/job/run/keeping.h"
#include "spate/job/run/open.h"
#include "spate/job/run/run_context.h"
#include "spate/job/run/table_store.h"
#include "spate/job/sync/dense_sync.h"
#include "spate/job/sync/pipe_resume.h"
#include "spate/saved/widening.h"

namespace spate {
namespace {

// Often enough that little work is wasted, and seldom enough to cost none.
constexpr int64_t kStepsBetweenVerifying = 128;

// A run starts its servers afresh, from its own folder if it resumes.
std::optional<ServerJob> server_job_of(const Options& options, const Recipe& recipe,
                                       Observer& observer) {
  if (options.servers.empty()) return std::nullopt;
  const uint64_t owner = std::hash<std::string>()(
      std::filesystem::weakly_canonical(std::filesystem::absolute(options.out)));
  return ServerJob{.servers = connect(options, observer, observer.stop_token()),
                   .claim = {.replace = options.replace, .owner = owner},
                   .steps = RemoteTable::Steps::kCaller,
                   .optimizer = recipe.optimizer};
}

class SyncRun {
 public:
  SyncRun(RunContext& run, ModelWriter& folder);

  // Before run(), at most one of these.
  void resume(const ModelReader& checkpoint);
  void follow(const BaseModel& base);

  // If a server loses updates it throws LostUpdates, and the run has to be begun anew.
  TrainResult run();

  // What outlives a run that has lost updates.
  struct Recovery {
    bool has_checkpoint = false;    // the folder's is of this run
    int64_t windows_retrained = 0;  // including those that it has to train now
    double earlier_seconds = 0;
  };
  Recovery recovery() const;
  // Before run(), and after resume() or follow().
  void make_up_for(const Recovery& recovery);

 private:
  std::stop_token stop() const { return run_.observer.stop_token(); }
  void load(const ModelReader& saved, const std::stop_token& stop);
  std::unique_ptr<Reader> open_training_rows(const TrainingOrder& order);
  // The same rows, read ahead until the run ends. Null for null.
  Reader* buffered(std::unique_ptr<Reader> rows);

  void after_step(const Step& step, const Progress& progress);
  void after_pass(const PassResult& pass);
  void checkpoint();
  void save_best(int64_t pass);
  void make_final_pass(const TrainingOrder& order, Reader* held_out, const TrainerHooks& hooks);

  // Brings the record up to date, and returns what else a checkpoint has to hold.
  nlohmann::json take_stock();

  RunContext& run_;
  ModelWriter& folder_;
  ModelCard record_;
  std::unique_ptr<TableStore> table_;
  Network network_;
  RankGroup group_;
  Stepper stepper_;
  DenseSync dense_;
  Trainer trainer_;
  std::optional<ListValidation> lists_;  // of a recommender
  std::vector<std::unique_ptr<Reader>> sources_;
  std::vector<std::unique_ptr<BufferedReader>> buffers_;

  TrainResult earlier_;  // as of the checkpoint that this run resumed from
  uint64_t piped_ = 0;
  std::vector<float> final_offsets_;  // as the kept pass found them

  bool has_checkpoint_ = false;
  int64_t unsaved_windows_ = 0;     // begun since that checkpoint
  std::optional<Position> window_;  // the start of the last of them
  int64_t steps_ = 0;
};

SyncRun::SyncRun(RunContext& run, ModelWriter& folder)
    : run_(run),
      folder_(folder),
      record_(run.plan->card),
      table_(open_table_store(run.plan->recipe.table, run.options.row_wire(), run.runtime,
                              server_job_of(run.options, run.plan->recipe, run.observer))),
      network_(run.plan->recipe.network(run.runtime.compute())),
      group_(run.ranks),
      stepper_(network_, table_->rows(), group_, run.runtime.step_options(run.plan->recipe, stop()),
               run.runtime.tracer()),
      dense_(run.runtime, network_, run.options, run.plan->recipe.optimizer, run.observer),
      trainer_(stepper_, dense_.update(), group_, run.runtime.allocator(), run.plan->schedule) {
  if (!run.plan->events) return;
  lists_.emplace(run, stepper_);
  trainer_.validate_by([this] { return lists_->measure(); });
}

void SyncRun::load(const ModelReader& saved, const std::stop_token& stop) {
  network_.weights().restore(saved.dense(run_.runtime.allocator()));
  table_->load(saved, stop);
}

void SyncRun::resume(const ModelReader& checkpoint) {
  has_checkpoint_ = true;
  load(checkpoint, stop());
  trainer_.resume(checkpoint.state(run_.runtime.allocator(), run_.ranks.rank()));
  record_.result = earlier_ = ModelCard::of(checkpoint, run_.options.out).result;
  run_.observer.notice(resuming_after(trainer_.rows()));

  const nlohmann::json& state = checkpoint.run_state();
  piped_ = state.value("piped", uint64_t{0});
  final_offsets_ = state.value("final_offsets", std::vector<float>());
  if (lists_) lists_->restore(state.at("lists"));
  if (state.contains("bad_rows")) run_.data.recall_bad_rows(state["bad_rows"]);
  if (state.contains("bad_valid_rows")) run_.valid->recall_bad_rows(state["bad_valid_rows"]);
}

void SyncRun::follow(const BaseModel& base) {
  Allocator& allocator = run_.runtime.allocator();
  const Widening widening(base.card.recipe(), run_.plan->recipe, run_.runtime.compute());
  network_.weights().restore(widening.weights(base.reader.dense(allocator)));
  table_->load(base.reader, stop());
  trainer_.follow(widening.state(base.reader.state(allocator, run_.ranks.rank())));
}

SyncRun::Recovery SyncRun::recovery() const {
  const int64_t unsaved = std::ranges::max(run_.ranks.gather(unsaved_windows_));
  return {has_checkpoint_, record_.result.windows_retrained + unsaved, earlier_.seconds};
}

void SyncRun::make_up_for(const Recovery& recovery) {
  record_.result.windows_retrained = recovery.windows_retrained;
  earlier_.seconds = recovery.earlier_seconds;  // this process's are counted from its start
}

TrainResult SyncRun::run() {
  const Plan& plan = *run_.plan;
  if (lists_ && run_.base) lists_->open_gate();
  Reader& training = *buffered(open_training_rows(plan.order));
  Reader* validation = buffered(run_.open_validation_rows());
  if (plan.stops_by_same_period())
    trainer_.stop_by(*buffered(run_.data.same_period_rows(record_.schema, plan.order)));

  if (run_.observer.wants_scopes()) stepper_.show_scopes();
  run_.observer.training_starts(
      {record_.schema, plan.schedule.passes, trainer_.progress(), !record_.inputs.base.empty()});
  run_.report.started(trainer_.progress());
  table_->begin_pass(trainer_.passes());
  const TrainerHooks hooks = {.after_step = std::bind_front(&SyncRun::after_step, this),
                              .after_pass = std::bind_front(&SyncRun::after_pass, this),
                              .checkpoint = std::bind_front(&SyncRun::checkpoint, this)};
  const auto notice_checkpoint = [&] {
    if (trainer_.rows() > 0) run_.observer.notice(checkpoint_left_after(trainer_.rows()));
  };
  try {
    trainer_.run(training, validation, hooks);
    if (const auto order = plan.final_order()) make_final_pass(*order, validation, hooks);
  } catch (const Diverged&) {
    run_.publisher.salvage(folder_, record_);
    throw;
  } catch (const Interrupted&) {
    notice_checkpoint();
    throw;
  } catch (const Unavailable&) {
    notice_checkpoint();
    throw;
  }
  take_stock();
  return run_.publisher.publish(folder_, record_);
}

// One pass is enough for rows that few, and a second would learn them by heart.
void SyncRun::make_final_pass(const TrainingOrder& order, Reader* held_out,
                              const TrainerHooks& hooks) {
  if (!trainer_.progress().final && record_.result.kept.pass != trainer_.passes()) {
    // A stop request has to wait: half a table could not be saved.
    const ModelReader best = folder_.reopen_best();
    table_->clear();
    load(best, {});
    trainer_.go_back(best.state(run_.runtime.allocator(), run_.ranks.rank()), trainer_.progress());
  }
  table_->begin_pass(0);  // these rows are seen for the first time
  stepper_.set_offsets(final_offsets_);
  stepper_.set_annealing(run_.plan->final_annealing());
  trainer_.run_final_pass(*buffered(open_training_rows(order)), hooks);
  if (run_.plan->calibrates) record_.result.kept.offset = trainer_.calibrate(*held_out);
  save_best(trainer_.passes());
}

Reader* SyncRun::buffered(std::unique_ptr<Reader> rows) {
  if (!rows) return nullptr;
  return buffers_.emplace_back(run_.runtime.buffer(*sources_.emplace_back(std::move(rows)))).get();
}

std::unique_ptr<Reader> SyncRun::open_training_rows(const TrainingOrder& order) {
  if (lists_) return lists_->training_rows(order);
  std::unique_ptr<Reader> rows = run_.data.training_rows(record_.schema, order);
  if (run_.data.can_reread()) return rows;
  return std::make_unique<ResumablePipe>(std::move(rows), piped_);
}

void SyncRun::after_step(const Step& step, const Progress& progress) {
  piped_ = step.batch.checksum;
  run_.report.stepped(progress);
  run_.observer.step_done(progress, step.scope);
  const Position& next = step.batch.next;  // none, for a batch that only keeps in step
  const Position window = {next.pass, next.batches > 0 ? next.window : next.window - 1};
  if (window.window >= 0 && window > window_) {
    window_ = window;
    ++unsaved_windows_;
  }
  if (++steps_ % kStepsBetweenVerifying == 0) table_->verify();
}

// A stop request does not cut a save short: the work would be lost.
void SyncRun::after_pass(const PassResult& pass) {
  table_->verify();
  table_->begin_pass(trainer_.passes());
  take_stock();
  report_pass(pass, *run_.plan, run_.observer);
  run_.report.validated(pass);
  if (!pass.keep) return;
  run_.report.keep(pass.quality, network_.weights().save(kLargestWeight), table_->rows());
  final_offsets_ = run_.plan->final_offsets(pass.quality);
  record_.result.kept = run_.plan->kept_after(pass);
  record_.result.kept.unseen = run_.report.unseen(pass.quality);
  // With fixed passes this one is the last, so a final pass goes straight on from it.
  if (!run_.plan->schedule.passes || !run_.plan->final_order()) save_best(pass.progress.pass);
}

void SyncRun::save_best(int64_t pass) {
  const Span span(run_.runtime.tracer(), "save");
  const NamedTensors dense = network_.weights().save(kLargestWeight);
  const auto [table, usage, digest] = table_->best(pass);
  folder_.save_best({dense, trainer_.save(), table});
  KeptModel& kept = record_.result.kept;
  kept.table_rows = run_.ranks.sum(usage.rows);
  kept.table_bytes = run_.ranks.sum(usage.bytes);
  kept.digest = digest_of(dense, run_.ranks.sum(digest));
  run_.report.saved();
}

void SyncRun::checkpoint() {
  if (trainer_.rows() == 0) return;
  const Span span(run_.runtime.tracer(), "checkpoint");
  const nlohmann::json state = run_.report.with_journal(take_stock());
  folder_.keep_side_tables(record_.side_tables());
  folder_.commit_checkpoint({network_.weights().save(), trainer_.save(), table_->checkpoint()},
                            record_.json(), state);
  run_.ranks.barrier();  // no rank may end the job before the first has committed
  has_checkpoint_ = true;
  unsaved_windows_ = 0;
  window_.reset();
  run_.report.saved();
}

nlohmann::json SyncRun::take_stock() {
  nlohmann::json state = {{"piped", piped_},
                          {"final_offsets", final_offsets_},
                          {"bad_rows", run_.data.share_findings()}};
  if (lists_) state["lists"] = lists_->save();
  if (run_.valid) state["bad_valid_rows"] = run_.valid->share_findings();

  Communicator& ranks = run_.ranks;
  const double seconds = seconds_since(run_.started);
  const auto mean_share = [&](double spent) {
    return ranks.sum(spent / seconds) / ranks.rank().count;
  };
  TrainResult& result = record_.result;
  result.model = run_.options.out;
  result.passes = trainer_.passes();
  result.rows = trainer_.rows();
  result.bad_rows = run_.data.bad_rows() + (run_.valid ? run_.valid->bad_rows() : 0);
  result.seconds = earlier_.seconds + seconds;
  result.ranks = ranks.rank().count;
  result.servers = static_cast<int>(run_.options.servers.size());
  result.dense_bytes_sent = earlier_.dense_bytes_sent + ranks.sum(dense_.bytes_sent());
  result.sparse_bytes_sent = earlier_.sparse_bytes_sent + ranks.sum(table_->bytes_sent());
  double waited = 0;
  for (const auto& buffer : buffers_) waited += buffer->seconds_waited();
  result.input_wait_share = mean_share(waited);
  result.rank_wait_share = mean_share(ranks.seconds_waited());
  note_peaks(run_.runtime, result);
  return state;
}

// Throws unless it is worth going back after a server has lost updates, for that many times.
void check_going_back(const RunContext& run, const LostUpdates& lost, int times) {
  constexpr int kMostTimes = 10;
  throw_if_stopped(run.observer.stop_token());
  if (!run.can_reread()) {
    throw PeerError("{}, and a pipe cannot be read again. Run it again with --resume.",
                    lost.what());
  }
  if (times > kMostTimes) {
    throw PeerError(
        "{}, as has happened {} times before. Find out why, and run it again with --resume.",
        lost.what(), kMostTimes);
  }
}

Outcome train_in_step(RunContext& run) {
  ModelWriter folder(run.options.out, run.runtime.pool(), run.ranks);
  if (run.base) folder.inherit_privacy(run.base->reader);
  std::optional<ModelReader> checkpoint = run.options.resume ? folder.resume() : std::nullopt;
  if (const auto outcome = prepare_run(run, checkpoint)) return *outcome;
  if (!checkpoint) folder.start_afresh();

  std::optional<SyncRun::Recovery> recovery;
  for (int times = 1;; ++times) {
    SyncRun training(run, folder);
    if (checkpoint) {
      training.resume(*checkpoint);
    } else if (run.base) {
      training.follow(*run.base);
    }
    if (recovery) training.make_up_for(*recovery);
    try {
      return training.run();
    } catch (const LostUpdates& lost) {
      check_going_back(run, lost, times);
      recovery = training.recovery();
      run.observer.notice(fmt::format("{}, so it goes back to its {}", lost.what(),
                                      recovery->has_checkpoint ? "checkpoint" : "start"));
    }
    folder.start_afresh();
    if (recovery->has_checkpoint) checkpoint = folder.resume();
    checkpoint ? run.report.recall(*checkpoint) : run.report.forget();
  }
}

}  // namespace

Outcome train_sync(const Settings& settings, Observer& observer, Communicator& ranks) {
  RunContext run(settings, observer, ranks);
  for (const char* name :
       {"train-threads", "pull-every", "max-stale", "max-pushes", "lease-seconds", "slow-start"}) {
    if (settings.has(name))
      observer.notice(fmt::format("--{} has no effect without --mode async", name));
  }
  Outcome outcome = train_in_step(run);
  run.runtime.close_trace();
  return outcome;
}

}  // namespace spate
