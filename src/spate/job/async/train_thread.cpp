#include "spate/job/async/train_thread.h"

namespace spate {

// Does what has to come between two steps.
class Lane::Feed final : public Reader {
 public:
  Feed(Lane& lane, BufferedReader& rows, const std::atomic<bool>& abandoned)
      : lane_(lane), rows_(rows), abandoned_(abandoned) {}

  void start(Position from) override { rows_.start(from); }

  std::optional<Batch> next() override {
    std::optional<Batch> batch = abandoned_ ? std::nullopt : rows_.next();
    if (!batch) return batch;
    lane_.embeddings_.expect(rows_.next_keys());
    lane_.update_.pick_up();
    return batch;
  }

 private:
  Lane& lane_;
  BufferedReader& rows_;
  const std::atomic<bool>& abandoned_;
};

Lane::Lane(int thread, Setup& setup, Servers& servers, const DenseLayout& layout,
           DensePuller& puller, const std::stop_token& stop)
    : s_(setup),
      thread_(thread),
      servers_(servers),
      layout_(layout),
      puller_(puller),
      table_(servers, sender_, table_to_score(setup.plan->options).width(),
             RemoteTable::Steps::kServers, setup.options.row_wire()),
      sink_(servers, sender_, layout.cut()),
      embeddings_(table_, pushes_, setup.runtime.allocator()),
      engine_(setup.runtime.compute(thread), setup.plan->description.schema, setup.plan->options,
              embeddings_, alone(), stop, setup.runtime.tracer()),
      update_(setup.runtime.compute(thread), engine_.network.weights(), layout, puller,
              {thread, setup.runtime.device_of(thread)}, sink_, pushes_),
      pushes_(2 * setup.options.max_pushes) {  // a step's dense gradients, and its rows'
  const Plan& plan = *setup.plan;
  const Schema& schema = plan.description.schema;
  training_ = buffered(setup.data.training_rows(schema, plan.order));
  validation_ = buffered(setup.open_validation_rows());
  if (plan.stops_by_same_period())
    stopping_ = buffered(setup.data.same_period_rows(schema, plan.order));
  if (const auto order = plan.final_order())
    held_out_ = buffered(setup.data.training_rows(schema, *order));
}

Lane::Rows Lane::buffered(std::unique_ptr<Reader> source) const {
  Rows rows = {std::move(source)};
  if (rows.source) rows.buffer = s_.runtime.buffer(*rows.source, thread_);
  return rows;
}

std::optional<Report> Lane::train(const Lease& window, const Quality& kept,
                                  const std::atomic<bool>& abandoned) {
  Report report;
  Tally& tally = report.tally;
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
    report.scored.add(step.outcomes, s_.plan->schedule.training_negative_weight);
  };

  BufferedReader* rows = (window.final ? held_out_ : training_).buffer.get();
  ensure(rows != nullptr, "the job makes a final pass, but this worker holds no rows out");
  sender_.pass = window.pass;
  sender_.final = window.final;
  if (window.final) engine_.stepper.set_offsets(s_.plan->final_offsets(kept));
  const Sender::Sequences pushed_before = sender_.sequences;
  const int64_t bytes_before = table_.bytes_moved();
  {
    Feed feed(*this, *rows, abandoned);
    feed.start({.pass = window.pass, .window = window.number});
    rows->next_keys();  // the window is parsed first, or the weights would age meanwhile
    const DensePuller::Live live(puller_, thread_);
    engine_.stepper.train(feed, update_, steps_, Stepper::kEveryStep, count);
  }
  pushes_.flush();
  tally.staleness = update_.take_staleness();
  tally.sparse_bytes = table_.bytes_moved() - bytes_before;
  if (abandoned) return std::nullopt;
  // A server that lacks some of it takes no receipt, and the pass's audit will find that.
  servers_.confirm(sender_, pushed_before, window.number);
  return report;
}

Report Lane::validate() {
  Report report;
  if (!validation_.buffer) return report;
  puller_.refresh();
  update_.pick_up();
  const int64_t bytes_before = table_.bytes_moved();
  const auto quality_on = [&](const Rows& rows) {
    return evaluate(engine_.stepper, engine_.group, *rows.buffer,
                    s_.plan->schedule.validation_negative_weight,
                    [&](const Step& step) { report.tally.bad_rows += step.batch.bad_rows; });
  };
  report.quality = quality_on(validation_);
  if (stopping_.buffer) report.stopping = quality_on(stopping_);
  report.tally.sparse_bytes = table_.bytes_moved() - bytes_before;
  return report;
}

void Lane::show_recorder(const Quality& quality) {
  if (validation_.buffer) s_.recorder.keep(quality, engine_.network.weights().save(), embeddings_);
}

}  // namespace spate
