#include "spate/job/lane.h"

namespace spate {

// Does what has to come between two steps.
class Lane::Feed final : public Reader {
 public:
  Feed(Lane& lane, const std::atomic<bool>& abandoned) : lane_(lane), abandoned_(abandoned) {}

  void start(Position from) override { lane_.training_->start(from); }

  std::optional<Batch> next() override {
    std::optional<Batch> batch = abandoned_ ? std::nullopt : lane_.training_->next();
    if (!batch) return batch;
    lane_.embeddings_.expect(lane_.training_->next_keys());
    lane_.update_.pick_up();
    return batch;
  }

 private:
  Lane& lane_;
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
      pushes_(2 * setup.options.max_pushes),  // a step's dense gradients, and its rows'
      training_rows_(setup.data.training_rows(setup.plan->description.schema, setup.plan->order)),
      validation_rows_(setup.open_validation_rows()),
      training_(setup.runtime.buffer(*training_rows_, thread)),
      validation_(validation_rows_ ? setup.runtime.buffer(*validation_rows_, thread) : nullptr) {}

std::optional<Report> Lane::train(const Lease& window, const std::atomic<bool>& abandoned) {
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
    if (validation_ || window.pass > 0) return;
    report.scored.add(step.outcomes, s_.plan->schedule.training_negative_weight);
  };

  sender_.pass = window.pass;
  const Sender::Sequences pushed_before = sender_.sequences;
  const int64_t bytes_before = table_.bytes_moved();
  {
    Feed feed(*this, abandoned);
    feed.start({.pass = window.pass, .window = window.number});
    training_->next_keys();  // the window is parsed first, or the weights would age meanwhile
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
  if (!validation_) return report;
  puller_.refresh();
  update_.pick_up();
  const int64_t bytes_before = table_.bytes_moved();
  report.quality = evaluate(
      engine_.stepper, engine_.group, *validation_, s_.plan->schedule.validation_negative_weight,
      [&](const Step& step) { report.tally.bad_rows += step.batch.bad_rows; });
  report.tally.sparse_bytes = table_.bytes_moved() - bytes_before;
  return report;
}

void Lane::show_recorder(const Quality& quality) {
  if (validation_) s_.recorder.keep(quality, engine_.network.weights().save(), embeddings_);
}

}  // namespace spate
