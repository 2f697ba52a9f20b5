#include "spate/job/async/train_thread.h"

#include "spate/downpour/async_embeddings.h"

namespace spate {

namespace {

// Every field's frequent rows correct a batch's common error, each as if it were alone, and so does
// every step that is under way. Undamped, they overshoot, and AdaGrad then slows those rows for
// good, even with two threads. The share of that error which is left still calibrates the model.
StepperOptions damped(StepperOptions options) {
  options.common_error_damping = std::max(options.common_error_damping, 0.875F);
  return options;
}

}  // namespace

TrainThread::TrainThread(int thread, const Plan& plan, const Options& options, Runtime& runtime,
                         Sources sources, Servers& servers, const DenseLayout& layout,
                         DensePuller& puller, const std::stop_token& stop)
    : thread_(thread),
      plan_(plan),
      servers_(servers),
      layout_(layout),
      puller_(puller),
      table_(servers, sender_, plan.recipe.table.width(), RemoteTable::Steps::kServers,
             options.row_wire()),
      sink_(servers, sender_, layout.cut()),
      network_(plan.recipe.network(runtime.compute(thread))),
      stepper_(network_,
               std::make_unique<AsyncEmbeddings>(
                   table_, pushes_, [this] { return leased_->next_keys(); }, network_.compute(),
                   runtime.tracer()),
               group_, damped(runtime.step_options(plan.recipe, stop, thread)), runtime.tracer()),
      update_(network_.compute(), network_.weights(), layout, puller,
              {thread, runtime.device_of(thread)}, sink_, pushes_),
      pushes_(2 * options.max_pushes),  // a step's dense gradients, and its rows'
      sources_(std::move(sources)) {
  const auto buffered = [&](const std::unique_ptr<Reader>& source) {
    return source ? runtime.buffer(*source, thread) : nullptr;
  };
  training_ = buffered(sources_.training);
  validation_ = buffered(sources_.validation);
  stopping_ = buffered(sources_.stopping);
  held_out_ = buffered(sources_.held_out);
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
    tally.labels.add(step.outcomes, plan_.schedule.training_negative_weight);
    rows_ += step.batch.rows;
    ++steps_;
    if (abandoned) leased_->shutdown();
    if (validation_ || window.pass > 0) return;
    result.scored.add(step.outcomes, plan_.schedule.training_negative_weight);
  };

  leased_ = (window.final ? held_out_ : training_).get();
  ensure(leased_ != nullptr, "the job makes a final pass, but this worker holds no rows out");
  sender_.pass = window.pass;
  sender_.final = window.final;
  if (window.final) {
    stepper_.set_offsets(plan_.final_offsets(kept));
    stepper_.set_annealing(plan_.final_annealing());
  }
  const Sender::Sequences pushed_before = sender_.sequences;
  const int64_t bytes_before = table_.bytes_moved();
  leased_->start({.pass = window.pass, .window = window.number});
  leased_->next_keys();  // the window is parsed first, or the weights would age meanwhile
  if (!abandoned) {
    const DensePuller::Live live(puller_, thread_);
    stepper_.train(*leased_, update_, steps_, Stepper::kEveryStep, count);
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
  if (!validation_) return result;
  puller_.refresh();
  update_.pick_up();
  const int64_t bytes_before = table_.bytes_moved();
  const auto quality_on = [&](Reader& rows) {
    return evaluate(stepper_, group_, rows, plan_.schedule.validation_negative_weight,
                    [&](const Step& step) { result.tally.bad_rows += step.batch.bad_rows; });
  };
  result.quality = quality_on(*validation_);
  if (stopping_) result.stopping = quality_on(*stopping_);
  result.tally.sparse_bytes = table_.bytes_moved() - bytes_before;
  return result;
}

void TrainThread::show_to(RunReport& report, const Quality& quality) {
  if (validation_) report.keep(quality, network_.weights().save(), table_);
}

}  // namespace spate
