#include "spate/job/sync/sync_run.h"

#include <nlohmann/json.hpp>

#include "spate/job/run/keeping.h"
#include "spate/job/sync/pipe_resume.h"

namespace spate {
namespace {

// Often enough that little work is wasted, and seldom enough to cost none.
constexpr int64_t kStepsBetweenVerifying = 128;

}  // namespace

Training::Training(Setup& setup, ModelWriter& folder)
    : s_(setup),
      folder_(folder),
      record_(setup.plan->description),
      table_(setup.options.servers.empty()
                 ? local_table(table_to_train(record_.schema, setup.plan->options),
                               setup.plan->options, setup.runtime)
                 : served_table(setup)),
      engine_(setup.runtime.compute(), record_.schema, setup.plan->options, table_->rows(),
              setup.ranks, stop(), setup.runtime.tracer()),
      dense_(setup.runtime, engine_.network, setup.plan->options, setup.plan->optimizer,
             setup.observer),
      trainer_(engine_.stepper, dense_.update(), engine_.group, setup.runtime.allocator(),
               setup.plan->schedule) {}

void Training::load(const ModelReader& saved, const std::stop_token& stop) {
  engine_.network.weights().restore(saved.dense(s_.runtime.allocator()));
  table_->load(saved, stop);
}

void Training::resume(const ModelReader& checkpoint) {
  has_checkpoint_ = true;
  load(checkpoint, stop());
  trainer_.resume(checkpoint.state(s_.runtime.allocator(), s_.ranks.rank()));
  record_.result = earlier_ = Description::of(checkpoint, s_.options.out).result;
  s_.observer.notice(resuming_after(trainer_.rows()));

  const nlohmann::json& state = checkpoint.run_state();
  piped_ = state.value("piped", uint64_t{0});
  final_offsets_ = state.value("final_offsets", std::vector<float>());
  if (state.contains("bad_rows")) s_.data.recall_bad_rows(state["bad_rows"]);
  if (state.contains("bad_valid_rows")) s_.valid->recall_bad_rows(state["bad_valid_rows"]);
}

void Training::follow(const ModelReader& base) {
  load(base, stop());
  trainer_.follow(base.state(s_.runtime.allocator(), s_.ranks.rank()));
}

Training::Setback Training::setback() const {
  const int64_t unsaved = std::ranges::max(s_.ranks.gather(unsaved_windows_));
  return {has_checkpoint_, record_.result.windows_retrained + unsaved, earlier_.seconds};
}

void Training::make_up_for(const Setback& setback) {
  record_.result.windows_retrained = setback.windows_retrained;
  earlier_.seconds = setback.earlier_seconds;  // this process's are counted from its start
}

TrainResult Training::run() {
  const Plan& plan = *s_.plan;
  Reader& training = *buffered(open_training_rows());
  Reader* validation = buffered(s_.open_validation_rows());
  if (plan.stops_by_same_period())
    trainer_.stop_by(*buffered(s_.data.same_period_rows(record_.schema, plan.order)));

  if (s_.observer.wants_scopes()) engine_.stepper.show_scopes();
  s_.observer.training_starts({record_.schema, plan.schedule.passes, trainer_.progress()});
  s_.recorder.started(trainer_.progress());
  table_->begin_pass(trainer_.passes());
  const TrainerHooks hooks = {.after_step = std::bind_front(&Training::after_step, this),
                              .after_pass = std::bind_front(&Training::after_pass, this),
                              .checkpoint = std::bind_front(&Training::checkpoint, this)};
  const auto notice_checkpoint = [&] {
    if (trainer_.rows() > 0) s_.observer.notice(checkpoint_left_after(trainer_.rows()));
  };
  try {
    trainer_.run(training, validation, hooks);
    if (const auto order = plan.final_order()) make_final_pass(*order, hooks);
  } catch (const Diverged&) {
    s_.publisher.salvage(folder_, record_);
    throw;
  } catch (const Interrupted&) {
    notice_checkpoint();
    throw;
  } catch (const Unavailable&) {
    notice_checkpoint();
    throw;
  }
  take_stock();
  return s_.publisher.publish(folder_, record_);
}

// One pass is enough for rows that few, and a second would learn them by heart.
void Training::make_final_pass(const TrainingOrder& order, const TrainerHooks& hooks) {
  if (!trainer_.progress().final && record_.result.kept.pass != trainer_.passes()) {
    // A stop request has to wait: half a table could not be saved.
    const ModelReader best = folder_.reopen_best();
    table_->clear();
    load(best, {});
    trainer_.go_back(best.state(s_.runtime.allocator(), s_.ranks.rank()), trainer_.progress());
  }
  table_->begin_pass(0);  // these rows are seen for the first time
  engine_.stepper.set_offsets(final_offsets_);
  trainer_.run_final_pass(*buffered(s_.data.training_rows(record_.schema, order)), hooks);
  save_best(trainer_.passes());
}

Reader* Training::buffered(std::unique_ptr<Reader> rows) {
  if (!rows) return nullptr;
  return buffers_.emplace_back(s_.runtime.buffer(*sources_.emplace_back(std::move(rows)))).get();
}

std::unique_ptr<Reader> Training::open_training_rows() {
  std::unique_ptr<Reader> rows = s_.data.training_rows(record_.schema, s_.plan->order);
  if (s_.data.can_reread()) return rows;
  return std::make_unique<ReplayedReader>(std::move(rows), piped_);
}

void Training::after_step(const Step& step, const Progress& progress) {
  piped_ = ReplayedReader::hash_through(step.batch);
  s_.recorder.stepped(progress);
  s_.observer.step_done(progress, step.scope);
  const Position& next = step.batch.next;  // none, for a batch that only keeps in step
  const Position window = {next.pass, next.batches > 0 ? next.window : next.window - 1};
  if (window.window >= 0 && window > window_) {
    window_ = window;
    ++unsaved_windows_;
  }
  if (++steps_ % kStepsBetweenVerifying == 0) table_->verify();
}

// A stop request does not cut a save short: the work would be lost.
void Training::after_pass(const PassResult& pass) {
  table_->verify();
  table_->begin_pass(trainer_.passes());
  take_stock();
  report_pass(pass, *s_.plan, s_.observer);
  s_.recorder.validated(pass);
  if (!pass.keep) return;
  s_.recorder.keep(pass.quality, engine_.network.weights().save(kLargestWeight), table_->rows());
  final_offsets_ = s_.plan->final_offsets(pass.quality);
  record_.result.kept = s_.plan->kept_after(pass);
  record_.result.kept.unseen = s_.recorder.unseen(pass.quality);
  // With fixed passes this one is the last, so a final pass goes straight on from it.
  if (!s_.plan->schedule.passes || !s_.plan->final_order()) save_best(pass.progress.pass);
}

void Training::save_best(int64_t pass) {
  const Span span(s_.runtime.tracer(), "save");
  const NamedTensors dense = engine_.network.weights().save(kLargestWeight);
  const auto [table, usage, digest] = table_->best(pass);
  folder_.save_best({dense, trainer_.save(), table});
  Kept& kept = record_.result.kept;
  kept.table_rows = s_.ranks.sum(usage.rows);
  kept.table_bytes = s_.ranks.sum(usage.bytes);
  kept.digest = digest_of(dense, s_.ranks.sum(digest));
  s_.recorder.saved();
}

void Training::checkpoint() {
  if (trainer_.rows() == 0) return;
  const Span span(s_.runtime.tracer(), "checkpoint");
  const nlohmann::json state = s_.recorder.with_journal(take_stock());
  folder_.commit_checkpoint(
      {engine_.network.weights().save(), trainer_.save(), table_->checkpoint()}, record_.json(),
      state);
  s_.ranks.barrier();  // no rank may end the job before the first has committed
  has_checkpoint_ = true;
  unsaved_windows_ = 0;
  window_.reset();
  s_.recorder.saved();
}

nlohmann::json Training::take_stock() {
  nlohmann::json state = {
      {"piped", piped_}, {"final_offsets", final_offsets_}, {"bad_rows", s_.data.share_findings()}};
  if (s_.valid) state["bad_valid_rows"] = s_.valid->share_findings();

  Communicator& ranks = s_.ranks;
  const double seconds = seconds_since(s_.started);
  const auto mean_share = [&](double spent) {
    return ranks.sum(spent / seconds) / ranks.rank().count;
  };
  TrainResult& result = record_.result;
  result.model = s_.options.out;
  result.passes = trainer_.passes();
  result.rows = trainer_.rows();
  result.bad_rows = s_.data.bad_rows() + (s_.valid ? s_.valid->bad_rows() : 0);
  result.seconds = earlier_.seconds + seconds;
  result.ranks = ranks.rank().count;
  result.servers = static_cast<int>(s_.options.servers.size());
  result.dense_bytes_sent = earlier_.dense_bytes_sent + ranks.sum(dense_.bytes_sent());
  result.sparse_bytes_sent = earlier_.sparse_bytes_sent + ranks.sum(table_->bytes_sent());
  double waited = 0;
  for (const auto& buffer : buffers_) waited += buffer->seconds_waited();
  result.input_wait_share = mean_share(waited);
  result.rank_wait_share = mean_share(ranks.seconds_waited());
  s_.note_peaks(result);
  return state;
}

}  // namespace spate
