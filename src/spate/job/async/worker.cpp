#include "spate/job/async/worker.h"

#include <nlohmann/json.hpp>
#include <xxhash.h>

#include <cmath>
#include <deque>
#include <ranges>

#include "spate/job/async/lease_loop.h"
#include "spate/job/async/model_copier.h"
#include "spate/job/async/train_thread.h"
#include "spate/job/commands.h"
#include "spate/job/run/keeping.h"
#include "spate/job/run/open.h"
#include "spate/job/run/run_context.h"
#include "spate/job/run/table_store.h"
#include "spate/saved/widening.h"

namespace spate {
namespace {

using Kind = Lease::Kind;
using Phase = JobStatus::Phase;

constexpr double kSecondsForABusyFolder = 1;
constexpr const char* kFormatTerm = "the format of the run";  // a job of format 1 has no such term
constexpr const char* kDataTerm = "the checksum of the training data";
constexpr const char* kBaseTerm = "the digest of --init-from";

Terms::value_type base_term(const RunInputs& inputs) {
  return {kBaseTerm, inputs.base.empty() ? "unset" : inputs.base};
}

// What decides what is learnt, most telling first.
Terms terms_of(const Plan& plan, const Servers& servers) {
  const Schema& schema = plan.card.schema;
  const RunInputs& inputs = plan.card.inputs;
  Terms terms = plan.card.options.values(Option::Role::kRun);
  if (const int format = plan.card.format; format > 1) {
    terms.emplace(terms.begin(), kFormatTerm, std::to_string(format));
  }
  terms.emplace_back("the number of --servers", std::to_string(servers.count()));
  terms.emplace_back("--message-limit", std::to_string(servers.options().piece_bytes / kKiB));
  for (const SchemaColumn& column : schema.columns) {
    terms.emplace_back("the column " + quote(column.name), format_as(column.kind));
  }
  for (size_t i = 0; const Join& join : schema.joins)
    terms.emplace_back(fmt::format("the checksum of side table {}", ++i), join.digest);
  terms.emplace_back(kDataTerm, inputs.data);
  terms.emplace_back("the validation data", inputs.valid);
  terms.push_back(base_term(inputs));
  const std::vector<uint8_t> whole = nlohmann::json::to_cbor(schema);
  terms.emplace_back("the checksum of the schema",
                     fmt::format("{:016x}", XXH3_64bits(whole.data(), whole.size())));
  return terms;
}

// Whether the servers hold another job whose model is in --out already. Its worker was killed
// before it could tell them, and they have nothing to lose.
bool holds_published_job(const Servers& servers, const Plan& plan, const std::string& out) {
  const Terms theirs = servers.open_terms();
  const auto set = std::views::filter([](const auto& term) { return term.second != "unset"; });
  if (theirs.empty() || std::ranges::equal(theirs | set, terms_of(plan, servers) | set))
    return false;
  const std::optional<ModelCard> model = ModelCard::find(out, Saved::kModel);
  if (!model || !std::ranges::contains(theirs, Terms::value_type(kDataTerm, model->inputs.data)) ||
      !std::ranges::contains(theirs, base_term(model->inputs)))
    return false;
  const std::optional<JobStatus> status = servers.inspect(0).job_status;
  return status && status->phase == Phase::kFinished;
}

QueueOptions queue_of(const Plan& plan, const Options& options, Dataset& data) {
  const auto windows_of = [&](const TrainingOrder& order) {
    return data.windows(plan.card.schema, order);
  };
  return {.windows = windows_of(plan.order),
          .passes = plan.schedule.passes,
          .validated = plan.validation != Validation::kProgressive,
          .checkpoint_every = plan.schedule.checkpoint_every,
          .lease_seconds = options.lease_seconds,
          .slow_start = options.slow_start,
          .final_windows = plan.final_order().transform(windows_of).value_or(0)};
}

// A server that lasts only as long as the worker. What has to last is in --out.
class EmbeddedServer {
 public:
  EmbeddedServer(const std::filesystem::path& out, TaskPool& pool)
      : scratch_(out / ".spate-server"),
        server_({.folder = scratch_.path, .checkpoint_seconds = INFINITY}, pool) {}

  const Server& server() const { return server_; }

 private:
  struct Scratch {
    explicit Scratch(std::filesystem::path folder) : path(std::move(folder)) { clear(); }
    Scratch(const Scratch&) = delete;
    Scratch& operator=(const Scratch&) = delete;
    ~Scratch() { clear(); }
    void clear() const {
      std::error_code left_for_the_next_run;
      std::filesystem::remove_all(path, left_for_the_next_run);
    }

    std::filesystem::path path;
  };

  Scratch scratch_;
  Server server_;
};

class Worker final : LeaseHandler {
 public:
  Worker(RunContext& run, ModelCopier& copier, const ModelReader* checkpoint,
         const Server* embedded)
      : run_(run),
        plan_(*run.plan),
        copier_(copier),
        checkpoint_(checkpoint),
        servers_(connect(run.options, run.observer, stop_.get_token(), embedded)),
        replaces_job_(run.options.replace ||
                      holds_published_job(*servers_, plan_, run.options.out)),
        first_weights_(plan_.recipe.network(run.runtime.compute()).weights().save()),
        layout_(first_weights_, servers_->count(), servers_->options().piece_bytes),
        store_(*servers_, &layout_, run.runtime.allocator(), run.runtime.pool()),
        source_(*servers_, layout_.cut()),
        puller_(source_, layout_.cut(), run.runtime.devices(), run.runtime.allocator(),
                run.runtime.train_threads(),
                {run.options.pull_every, run.options.max_stale, servers_->options().retries},
                stop_.get_token(), run.runtime.tracer()),
        threads_(make_threads()),
        queue_(*servers_, terms_of(plan_, *servers_), queue_of(plan_, run.options, run.data),
               replaces_job_) {}

  TrainResult run() {
    announce();
    try {
      run_lease_loop(run_.runtime.train_threads(), queue_, *this, stop_);
      puller_.stop();
      const JobStatus status = queue_.job_status();
      // A folder that was empty when this worker came may be its own, and has nothing to lose.
      if (status.replaces && !run_.publisher.replaces().empty())
        run_.publisher.set_replaces(*status.replaces);
      const TrainResult result = copier_.publish(store_, status, result_so_far());
      store_.release();
      return result;
    } catch (const Rejected&) {
      store_.release();  // or the next night would need --replace
      throw;
    } catch (const Interrupted&) {
      if (queue_.leave()) leave_checkpoint();
      throw;
    } catch (const Diverged&) {
      copier_.salvage(store_, queue_.job_status(), result_so_far());
      leave_quietly();
      throw;
    } catch (...) {
      leave_quietly();
      throw;
    }
  }

 private:
  TrainThread::Sources open_rows() {
    const Schema& schema = plan_.card.schema;
    Dataset& data = run_.data;
    TrainThread::Sources rows = {data.training_rows(schema, plan_.order),
                                 run_.open_validation_rows()};
    if (plan_.stops_by_same_period()) rows.stopping = data.same_period_rows(schema, plan_.order);
    if (const auto order = plan_.final_order()) rows.held_out = data.training_rows(schema, *order);
    return rows;
  }

  std::deque<TrainThread> make_threads() {
    std::deque<TrainThread> threads;
    for (int thread = 0; thread < run_.runtime.train_threads(); ++thread) {
      threads.emplace_back(thread, plan_, run_.options, run_.runtime, open_rows(), *servers_,
                           layout_, puller_, stop_.get_token());
    }
    return threads;
  }

  void announce() {
    const JobStatus status = queue_.job_status();
    if (status.phase == Phase::kFinished) {
      return run_.observer.notice(
          "the servers have already finished this job. To train anew, pass --replace");
    }
    if (status.total.rows > 0) {
      run_.observer.notice(
          fmt::format("joining the job after {}", counted(status.total.rows, "row")));
    }
    run_.observer.training_starts({plan_.card.schema, plan_.schedule.passes, status.progress(),
                                   !plan_.card.inputs.base.empty()});
    run_.report.started(status.progress());
  }

  void report() override {
    for (const PassResult& pass : queue_.take_ended_passes()) {
      report_pass(pass, plan_, run_.observer);
      run_.report.validated(pass);
    }
    const JobStatus status = queue_.job_status();
    if (status.phase == Phase::kTrain) {
      run_.report.stepped(status.progress());
      run_.observer.step_done(status.progress(), nullptr);
    }
    if (status.total.bad_rows <= run_.options.input.max_bad_rows) return;
    throw InputError("the workers have met {}, more than the {} that --max-bad-rows allows.",
                     counted(status.total.bad_rows, "bad row"),
                     format_count(run_.options.input.max_bad_rows));
  }

  int64_t steps(int thread) const override { return threads_[thread].steps(); }

  std::optional<LeaseResult> carry_out(const Lease& lease, int thread,
                                       const std::atomic<bool>& abandoned) override {
    std::optional<LeaseResult> result = LeaseResult();
    if (lease.kind == Kind::kTrain) {
      result = threads_[thread].train(lease, queue_.job_status().kept.quality, abandoned);
    } else if (lease.kind == Kind::kSetUp) {
      result = set_up(lease.number);
    } else if (lease.kind == Kind::kAudit) {
      result->saved = store_.save();
    } else if (lease.kind == Kind::kRewind) {
      const Span span(run_.runtime.tracer(), "load");
      store_.rewind(lease.number, lease.pass);
    } else if (lease.kind == Kind::kClose) {
      result = close(lease, threads_[thread]);
    } else {
      copy_checkpoint();
    }
    if (result) result->tally.dense_bytes += source_.take_bytes_moved();
    return result;
  }

  // Training does not wait for one that cannot be had just now.
  std::optional<int64_t> copy_checkpoint() {
    try {
      return copier_.copy_checkpoint(store_, kSecondsForABusyFolder);
    } catch (const FolderBusy&) {
      run_.observer.notice(
          fmt::format("skipping a checkpoint, since another worker holds {}", run_.options.out));
    } catch (const Gone&) {
      run_.observer.notice("skipping a checkpoint, since a server has restarted");
    }
    return std::nullopt;
  }

  LeaseResult set_up(int64_t attempt) {
    const Span span(run_.runtime.tracer(), "load");
    const std::unique_ptr<TableStore> table =
        open_table_store(plan_.recipe.table, run_.options.row_wire(), run_.runtime,
                         ServerJob{.servers = servers_,
                                   .claim = {attempt, replaces_job_},
                                   .shared = true,
                                   .optimizer = plan_.recipe.optimizer,
                                   .dense = &layout_});
    Allocator& allocator = run_.runtime.allocator();
    const ModelReader* from =
        checkpoint_ == nullptr && run_.base ? &run_.base->reader : checkpoint_;
    const NamedTensors state = from != nullptr ? from->state(allocator) : NamedTensors();
    JobProgress progress = JobProgress::restore(state);
    JobStatus& status = progress.job_status;
    if (!status.replaces) status.replaces = run_.publisher.replaces();
    if (status.may_rewind() && plan_.final_order())
      bring_best(*table, status.kept.progress.pass, attempt);
    if (checkpoint_ != nullptr) {
      load(*table, *from, state, attempt);
    } else if (run_.base) {
      const Widening widening(run_.base->card.recipe(), plan_.recipe, run_.runtime.compute());
      table->load(*from, stop_.get_token());
      store_.load_dense(widening.weights(from->dense(allocator)), widening.state(state), attempt);
    } else {
      store_.load_dense(first_weights_, {}, attempt);
    }
    table->begin_pass(status.pass);
    if (checkpoint_ != nullptr) run_.observer.notice(resuming_after(status.total.rows));
    return {.start = progress.save(allocator)};
  }

  void load(TableStore& table, const ModelReader& saved, const NamedTensors& state,
            int64_t attempt) {
    table.load(saved, stop_.get_token());
    store_.load_dense(saved.dense(run_.runtime.allocator()), state, attempt);
  }

  // Servers go back to a model from their own folders, so a job that moves brings that along. A
  // checkpoint lacks it if the pass under way had just replaced it, and will do so again.
  void bring_best(TableStore& table, int64_t pass, int64_t attempt) {
    const std::optional<ModelReader> best = ModelReader::find(run_.options.out, Saved::kBest);
    if (!best || ModelCard::of(*best, run_.options.out).result.kept.pass != pass + 1) return;
    load(table, *best, best->state(run_.runtime.allocator()), attempt);
    store_.set_aside(pass, attempt);
  }

  // Once the pass is closed and saved, neither a late push nor a restart can change the weights. So
  // the figures are those of the model that is kept, whoever measures them.
  LeaseResult close(const Lease& lease, TrainThread& thread) {
    store_.close_pass(lease.pass);
    if (lease.final) {
      store_.keep(lease.pass);
      return plan_.calibrates ? thread.validate() : LeaseResult();
    }
    LeaseResult result = thread.validate();
    if (EarlyStopping::clears(result.stopping.value_or(result.quality), lease.bar)) {
      store_.keep(lease.pass);
      thread.show_to(run_.report, result.quality);
    }
    return result;
  }

  TrainResult result_so_far() const {
    TrainResult result = result_of(queue_.job_status(), servers_->count());
    for (const TrainThread& thread : threads_) {
      result.async->worker_rows += thread.rows();
      result.input_wait_share += thread.seconds_waited() / seconds_since(run_.started) /
                                 static_cast<double>(threads_.size());
    }
    return result;
  }

  void leave_checkpoint() {
    if (queue_.job_status().phase == Phase::kSetUp) return;
    if (const std::optional<int64_t> rows = copy_checkpoint()) {
      run_.observer.notice(checkpoint_left_after(*rows));
    }
  }

  // What went wrong first is what the user has to hear.
  void leave_quietly() {
    try {
      queue_.leave();
    } catch (const Error&) {
      return;
    }
  }

  RunContext& run_;
  const Plan& plan_;
  ModelCopier& copier_;
  const ModelReader* checkpoint_;

  std::stop_source stop_;
  std::stop_callback<std::function<void()>> on_stop_{run_.observer.stop_token(),
                                                     [this] { stop_.request_stop(); }};
  std::shared_ptr<Servers> servers_;
  const bool replaces_job_;  // any other that the servers hold
  NamedTensors first_weights_;
  DenseLayout layout_;
  RemoteStore store_;
  RemoteDenseSource source_;
  DensePuller puller_;
  std::deque<TrainThread> threads_;
  RemoteQueue queue_;  // last, so that a worker that cannot start has not joined
};

// That of the job which the servers are in the middle of, or else the latest. It does not wait for
// them.
int format_to_join(RunContext& run) {
  const int latest = ModelCard().format;
  if (run.options.servers.empty() || run.options.replace) return latest;
  const Terms terms = connect(run.options, run.observer, run.observer.stop_token())->open_terms();
  const auto has_format = std::ranges::contains(terms | std::views::keys, kFormatTerm);
  return terms.empty() || has_format ? latest : 1;
}

Outcome train_as_worker(RunContext& run) {
  ModelCopier copier(run);
  std::optional<ModelReader> checkpoint =
      run.options.resume ? ModelReader::find(run.options.out, Saved::kCheckpoint) : std::nullopt;
  if (const auto outcome = prepare_run(run, checkpoint, format_to_join(run))) return *outcome;
  run.plan->order.leased = true;
  // A stale gradient is already a delayed one, and a long mean would delay it further.
  run.plan->recipe.optimizer.mean_decay = 0.6F;

  std::optional<EmbeddedServer> embedded;
  if (run.options.servers.empty()) embedded.emplace(run.options.out, run.runtime.pool());
  return Worker(run, copier, checkpoint ? &*checkpoint : nullptr,
                embedded ? &embedded->server() : nullptr)
      .run();
}

}  // namespace

Outcome train_async(const Settings& settings, Observer& observer, Communicator& ranks) {
  RunContext run(settings, observer, ranks, Runtime::Steps::kSeveral);
  ensure(ranks.rank().count == 1, "an asynchronous worker is a job's only rank");
  if (run.options.compress != "none") {
    throw InputError(
        "--compress is for ranks that keep in step. With --mode async, pass --compress none.");
  }
  if (!run.options.input.user.empty() || !run.options.input.rank.empty()) {
    throw InputError(
        "workers lease runs of the input's rows, which would part a user's events or a group. With "
        "--user or --rank, leave out --mode async.");
  }
  if (!run.can_reread()) {
    throw InputError(
        "workers take their rows from anywhere in the input, which a pipe does not allow. Save it "
        "to a file.");
  }
  Outcome outcome = train_as_worker(run);
  run.runtime.close_trace();
  return outcome;
}

}  // namespace spate
