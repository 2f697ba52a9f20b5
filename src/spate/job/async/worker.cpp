#include "spate/job/async/worker.h"

#include <nlohmann/json.hpp>
#include <xxhash.h>

#include <cmath>
#include <deque>
#include <ranges>

#include "spate/job/async/lease_loop.h"
#include "spate/job/async/train_thread.h"
#include "spate/job/commands.h"
#include "spate/job/run/connect.h"
#include "spate/job/run/keeping.h"

namespace spate {
namespace {

using Kind = Lease::Kind;
using Phase = Standing::Phase;

constexpr double kSecondsForABusyFolder = 1;
constexpr const char* kFormatTerm = "the format of the run";  // a job of format 1 has no such term
constexpr const char* kDataTerm = "the checksum of the training data";
constexpr const char* kBaseTerm = "the digest of --init-from";

Terms::value_type base_term(const RunInputs& inputs) {
  return {kBaseTerm, inputs.base.empty() ? "unset" : inputs.base};
}

// What decides what is learnt, most telling first.
Terms terms_of(const Plan& plan, int servers) {
  const Schema& schema = plan.description.schema;
  const RunInputs& inputs = plan.description.inputs;
  Terms terms = plan.description.options.values(Option::Role::kRun);
  if (const int format = plan.description.format; format > 1) {
    terms.emplace(terms.begin(), kFormatTerm, std::to_string(format));
  }
  terms.emplace_back("the number of --servers", std::to_string(servers));
  terms.emplace_back("--message-limit", std::to_string(plan.options.message_limit));
  for (const SchemaColumn& column : schema.columns) {
    terms.emplace_back("the column " + quote(column.name), format_as(column.kind));
  }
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
bool holds_published_job(const Servers& servers, const Plan& plan) {
  const Terms theirs = servers.open_terms();
  if (theirs.empty() || theirs == terms_of(plan, servers.count())) return false;
  const std::optional<Description> model = Description::find(plan.options.out, Saved::kModel);
  if (!model || !std::ranges::contains(theirs, Terms::value_type(kDataTerm, model->inputs.data)) ||
      !std::ranges::contains(theirs, base_term(model->inputs)))
    return false;
  const std::optional<Standing> standing = servers.inspect(0).standing;
  return standing && standing->phase == Phase::kFinished;
}

QueueOptions queue_of(Setup& setup) {
  const Plan& plan = *setup.plan;
  const auto windows_of = [&](const TrainingOrder& order) {
    return setup.data.windows(plan.description.schema, order);
  };
  return {.windows = windows_of(plan.order),
          .passes = plan.schedule.passes,
          .validated = plan.validation != Validation::kProgressive,
          .checkpoint_every = plan.schedule.checkpoint_every,
          .lease_seconds = plan.options.lease_seconds,
          .slow_start = plan.options.slow_start,
          .final_windows = plan.final_order().transform(windows_of).value_or(0)};
}

// A server that lasts only as long as the worker. What has to last is in --out.
class EmbeddedServer {
 public:
  explicit EmbeddedServer(Setup& setup)
      : scratch_(std::filesystem::path(setup.options.out) / ".spate-server"),
        server_({.folder = scratch_.path, .checkpoint_seconds = INFINITY}, setup.runtime.pool()) {}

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

class Worker final : Duties {
 public:
  Worker(Setup& setup, Outlet& outlet, const ModelReader* checkpoint, const Server* embedded)
      : s_(setup),
        plan_(*setup.plan),
        outlet_(outlet),
        checkpoint_(checkpoint),
        servers_(connect(setup.options, setup.observer, stop_.get_token(), embedded)),
        replaces_job_(plan_.options.replace || holds_published_job(*servers_, plan_)),
        first_weights_(
            first_weights(setup.runtime.compute(), plan_.description.schema, plan_.options)),
        layout_(first_weights_, servers_->count(), servers_->options().piece_bytes),
        store_(*servers_, &layout_, setup.runtime.allocator(), setup.runtime.pool()),
        source_(*servers_, layout_.cut()),
        puller_(source_, layout_.cut(), setup.runtime.devices(), setup.runtime.allocator(),
                setup.runtime.train_threads(),
                {plan_.options.pull_every, plan_.options.max_stale, servers_->options().patience},
                stop_.get_token(), setup.runtime.tracer()),
        lanes_(make_lanes()),
        queue_(*servers_, terms_of(plan_, servers_->count()), queue_of(setup), replaces_job_) {}

  TrainResult run() {
    announce();
    try {
      run_crew(s_.runtime.train_threads(), queue_, *this, stop_);
      puller_.stop();
      const Standing standing = queue_.standing();
      // A folder that was empty when this worker came may be its own, and has nothing to lose.
      if (standing.replaces && !s_.publisher.replaces().empty())
        s_.publisher.set_replaces(*standing.replaces);
      const TrainResult result = outlet_.publish(store_, standing, result_so_far());
      store_.release();
      return result;
    } catch (const Rejected&) {
      store_.release();  // or the next night would need --replace
      throw;
    } catch (const Interrupted&) {
      if (queue_.leave()) leave_checkpoint();
      throw;
    } catch (const Diverged&) {
      outlet_.salvage(store_, queue_.standing(), result_so_far());
      leave_quietly();
      throw;
    } catch (...) {
      leave_quietly();
      throw;
    }
  }

 private:
  std::deque<Lane> make_lanes() {
    std::deque<Lane> lanes;
    for (int thread = 0; thread < s_.runtime.train_threads(); ++thread) {
      lanes.emplace_back(thread, s_, *servers_, layout_, puller_, stop_.get_token());
    }
    return lanes;
  }

  void announce() {
    const Standing standing = queue_.standing();
    if (standing.phase == Phase::kFinished) {
      return s_.observer.notice(
          "the servers have already finished this job. To train anew, pass --replace");
    }
    if (standing.total.rows > 0) {
      s_.observer.notice(
          fmt::format("joining the job after {}", counted(standing.total.rows, "row")));
    }
    s_.observer.training_starts(
        {plan_.description.schema, plan_.schedule.passes, standing.progress()});
    s_.recorder.started(standing.progress());
  }

  void report() override {
    for (const PassResult& pass : queue_.take_ended_passes()) {
      report_pass(pass, plan_, s_.observer);
      s_.recorder.validated(pass);
    }
    const Standing standing = queue_.standing();
    if (standing.phase == Phase::kTrain) {
      s_.recorder.stepped(standing.progress());
      s_.observer.step_done(standing.progress(), nullptr);
    }
    if (standing.total.bad_rows <= s_.options.input.max_bad_rows) return;
    throw InputError("the workers have met {}, more than the {} that --max-bad-rows allows.",
                     counted(standing.total.bad_rows, "bad row"),
                     format_count(s_.options.input.max_bad_rows));
  }

  int64_t steps(int thread) const override { return lanes_[thread].steps(); }

  std::optional<Report> carry_out(const Lease& lease, int thread,
                                  const std::atomic<bool>& abandoned) override {
    std::optional<Report> report = Report();
    if (lease.kind == Kind::kTrain) {
      report = lanes_[thread].train(lease, queue_.standing().kept.quality, abandoned);
    } else if (lease.kind == Kind::kSetUp) {
      report = set_up(lease.number);
    } else if (lease.kind == Kind::kAudit) {
      report->saved = store_.save();
    } else if (lease.kind == Kind::kRewind) {
      const Span span(s_.runtime.tracer(), "load");
      store_.rewind(lease.number, lease.pass);
    } else if (lease.kind == Kind::kClose) {
      report = close(lease, lanes_[thread]);
    } else {
      copy_checkpoint();
    }
    if (report) report->tally.dense_bytes += source_.take_bytes_moved();
    return report;
  }

  // Training does not wait for one that cannot be had just now.
  std::optional<int64_t> copy_checkpoint() {
    try {
      return outlet_.copy_checkpoint(store_, kSecondsForABusyFolder);
    } catch (const FolderBusy&) {
      s_.observer.notice(
          fmt::format("skipping a checkpoint, since another worker holds {}", s_.options.out));
    } catch (const Gone&) {
      s_.observer.notice("skipping a checkpoint, since a server has restarted");
    }
    return std::nullopt;
  }

  Report set_up(int64_t attempt) {
    const Span span(s_.runtime.tracer(), "load");
    store_.create(table_to_train(plan_.description.schema, plan_.options), plan_.optimizer,
                  {attempt, replaces_job_});
    Allocator& allocator = s_.runtime.allocator();
    const ModelReader* from = checkpoint_ == nullptr && s_.base ? &s_.base->reader : checkpoint_;
    const NamedTensors state = from != nullptr ? from->state(allocator) : NamedTensors();
    Ledger ledger = Ledger::restore(state);
    Standing& standing = ledger.standing;
    if (!standing.replaces) standing.replaces = s_.publisher.replaces();
    if (standing.may_rewind() && plan_.final_order())
      bring_best(standing.kept.progress.pass, attempt);
    if (from != nullptr) {
      load(*from, state, attempt);
    } else {
      store_.load_dense(first_weights_, {}, attempt);
    }
    store_.save();
    if (checkpoint_ != nullptr) s_.observer.notice(resuming_after(standing.total.rows));
    return {.start = ledger.save(allocator)};
  }

  void load(const ModelReader& saved, const NamedTensors& state, int64_t attempt) {
    store_.load_table(saved, attempt, stop_.get_token());
    store_.load_dense(saved.dense(s_.runtime.allocator()), state, attempt);
  }

  // Servers go back to a model from their own folders, so a job that moves brings that along. A
  // checkpoint lacks it if the pass under way had just replaced it, and will do so again.
  void bring_best(int64_t pass, int64_t attempt) {
    const std::optional<ModelReader> best = ModelReader::find(s_.options.out, Saved::kBest);
    if (!best || Description::of(*best, s_.options.out).result.kept.pass != pass + 1) return;
    load(*best, best->state(s_.runtime.allocator()), attempt);
    store_.set_aside(pass, attempt);
  }

  // Once the pass is closed and saved, neither a late push nor a restart can change the weights. So
  // the figures are those of the model that is kept, whoever measures them.
  Report close(const Lease& lease, Lane& lane) {
    store_.close_pass(lease.pass);
    if (lease.final) {
      store_.keep(lease.pass);
      return {};
    }
    Report report = lane.validate();
    if (Referee::clears(report.stopping.value_or(report.quality), lease.bar)) {
      store_.keep(lease.pass);
      lane.show_recorder(report.quality);
    }
    return report;
  }

  TrainResult result_so_far() const {
    TrainResult result = result_of(queue_.standing(), servers_->count());
    for (const Lane& lane : lanes_) {
      result.async->worker_rows += lane.rows();
      result.input_wait_share +=
          lane.seconds_waited() / seconds_since(s_.started) / static_cast<double>(lanes_.size());
    }
    return result;
  }

  void leave_checkpoint() {
    if (queue_.standing().phase == Phase::kSetUp) return;
    if (const std::optional<int64_t> rows = copy_checkpoint()) {
      s_.observer.notice(checkpoint_left_after(*rows));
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

  Setup& s_;
  const Plan& plan_;
  Outlet& outlet_;
  const ModelReader* checkpoint_;

  std::stop_source stop_;
  std::stop_callback<std::function<void()>> on_stop_{s_.observer.stop_token(),
                                                     [this] { stop_.request_stop(); }};
  std::unique_ptr<Servers> servers_;
  const bool replaces_job_;  // any other that the servers hold
  NamedTensors first_weights_;
  DenseLayout layout_;
  RemoteStore store_;
  RemoteDenseSource source_;
  DensePuller puller_;
  std::deque<Lane> lanes_;
  RemoteQueue queue_;  // last, so that a worker that cannot start has not joined
};

}  // namespace

int format_to_join(Setup& setup) {
  const int latest = Description().format;
  if (setup.options.servers.empty() || setup.options.replace) return latest;
  const Terms terms =
      connect(setup.options, setup.observer, setup.observer.stop_token())->open_terms();
  const auto has_format = std::ranges::contains(terms | std::views::keys, kFormatTerm);
  return terms.empty() || has_format ? latest : 1;
}

TrainResult work(Setup& setup, Outlet& outlet, const ModelReader* checkpoint) {
  std::optional<EmbeddedServer> embedded;
  if (setup.options.servers.empty()) embedded.emplace(setup);
  return Worker(setup, outlet, checkpoint, embedded ? &embedded->server() : nullptr).run();
}

}  // namespace spate
