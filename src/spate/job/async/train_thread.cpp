#include "spate/job/async/train_thread.h"

namespace spate {

// Does what has to come between two steps.
class TrainThread::Feed final : public Reader {
 public:
  Feed(TrainThread& thread, BufferedReader& rows, const std::atomic<bool>& abandoned)
      : owner_(thread), rows_(rows), abandoned_(abandoned) {}

  void start(Position from) override { rows_.start(from); }

  std::optional<Batch> next() override {
    std::optional<Batch> batch = abandoned_ ? std::nullopt : rows_.next();
    if (!batch) return batch;
    owner_.embeddings_.expect(rows_.next_keys());
    owner_.update_.pick_up();
    return batch;
  }

 private:
  TrainThread& owner_;
  BufferedReader& rows_;
  const std::atomic<bool>& abandoned_;
};

TrainThread::TrainThread(int thread, RunContext& run, Servers& servers, const DenseLayout& layout,
                         DensePuller& puller, const std::stop_token& stop)
    : run_(run),
      thread_(thread),
      servers_(servers),
      layout_(layout),
      puller_(puller),
      table_(servers, sender_, table_to_score(run.plan->options).width(),
             RemoteTable::Steps::kServers, run.options.row_wire()),
      sink_(servers, sender_, layout.cut()),
      embeddings_(table_, pushes_, run.runtime.allocator()),
      replica_(run.runtime.compute(thread), run.plan->card.schema, run.plan->options, embeddings_,
               alone(), stop, run.runtime.tracer()),
      update_(run.runtime.compute(thread), replica_.network.weights(), layout, puller,
              {thread, run.runtime.device_of(thread)}, sink_, pushes_),
      pushes_(2 * run.options.max_pushes) {  // a step's dense gradients, and its rows'
  const Plan& plan = *run.plan;
  const Schema& schema = plan.card.schema;
  training_ = buffered(run.data.training_rows(schema, plan.order));
  validation_ = buffered(run.open_validation_rows());
  if (plan.stops_by_same_period())
    stopping_ = buffered(run.data.same_period_rows(schema, plan.order));
  if (const auto order = plan.final_order())
    held_out_ = buffered(run.data.training_rows(schema, *order));
}

TrainThread::Rows TrainThread::buffered(std::unique_ptr<Reader> source) const {
  Rows rows = {std::move(source)};
  if (rows.source) rows.buffer = run_.runtime.buffer(*rows.source, thread_);
  return rows;
}

std::optional<LeaseResult> TrainThread::train(const Lease& window, const Quality& kept,
                                              const std::atomic<bool>& abandoned) {
  LeaseResult result;
  Tally& tally = result.tally;
  const auto count = [&](const Step& step) {
    tally += {.steps = 1,
              .rows = step.batch.rows,
              .bad_rows = step.batch.bad_rows,
              .dense_bytes = layout_.cut().size() * int64_t{sizeof(float)},
              .loss = step.loss(),
              .weight = step.weight()};
    rows_ += step.batch.rows;
    ++steps_;
    if (validation_.buffer || window.pass > 0) return;
    result.scored.add(step.outcomes, run_.plan->schedule.training_negative_weight);
  };

  BufferedReader* rows = (window.final ? held_out_ : training_).buffer.get();
  ensure(rows != nullptr, "the job makes a final pass, but this worker holds no rows out");
  sender_.pass = window.pass;
  sender_.final = window.final;
  if (window.final) replica_.stepper.set_offsets(run_.plan->final_offsets(kept));
  const Sender::Sequences pushed_before = sender_.sequences;
  const int64_t bytes_before = table_.bytes_moved();
  {
    Feed feed(*this, *rows, abandoned);
    feed.start({.pass = window.pass, .window = window.number});
    rows->next_keys();  // the window is parsed first, or the weights would age meanwhile
    const DensePuller::Live live(puller_, thread_);
    replica_.stepper.train(feed, update_, steps_, Stepper::kEveryStep, count);
  }
  pushes_.flush();
  tally.staleness = update_.take_staleness();
  tally.sparse_bytes = table_.bytes_moved() - bytes_before;
  if (abandoned) return std::nullopt;
  // A server that lacks some of it takes no receipt, and the pass's audit will find that.
  servers_.confirm(sender_, pushed_before, window.number);
  return result;
}

LeaseResult TrainThread::validate() {
  LeaseResult result;
  if (!validation_.buffer) return result;
  puller_.refresh();
  update_.pick_up();
  const int64_t bytes_before = table_.bytes_moved();
  const auto quality_on = [&](const Rows& rows) {
    return evaluate(replica_.stepper, replica_.group, *rows.buffer,
                    run_.plan->schedule.validation_negative_weight,
                    [&](const Step& step) { result.tally.bad_rows += step.batch.bad_rows; });
  };
  result.quality = quality_on(validation_);
  if (stopping_.buffer) result.stopping = quality_on(stopping_);
  result.tally.sparse_bytes = table_.bytes_moved() - bytes_before;
  return result;
}

void TrainThread::show_report(const Quality& quality) {
  if (validation_.buffer) run_.report.keep(quality, replica_.network.weights().save(), embeddings_);
}

}  // namespace spate
