#include "spate/job/live/live_model.h"

#include "spate/job/run/keeping.h"
#include "spate/saved/widening.h"

namespace spate {
namespace {

// What is usual, and what has been learnt before, come from the base.
ModelCard card_of(ModelCard planned, const BaseModel* base) {
  if (base != nullptr) {
    planned.provenance = base->card.provenance;
    planned.reference = base->card.reference;
  }
  // It has no figures yet.
  planned.result.kept.quality.others.resize(planned.schema.targets.size() - 1);
  planned.reference.norms = (base != nullptr ? base->card : planned).norms();
  return planned;
}

input::Collator::Need need_on(const Compute& compute) {
  return input::Collator::need_to_train(/*with_uses=*/compute.kernels.cores() == nullptr);
}

}  // namespace

class LiveModel::Batches final : public Reader {
 public:
  void start(Position /*from*/) override { next_ = 0; }
  std::optional<Batch> next() override {
    return next_ < all.size() ? std::optional(all[next_++]) : std::nullopt;
  }

  std::vector<Batch> all;

 private:
  size_t next_ = 0;
};

LiveModel::LiveModel(Plan plan, const BaseModel* base, const input::Reading& reading, bool forced,
                     Runtime& runtime, Observer& observer)
    : runtime_(runtime),
      observer_(observer),
      card_(card_of(std::move(plan.card), base)),
      recipe_(std::move(plan.recipe)),
      negative_weight_(plan.schedule.training_negative_weight),
      batcher_(schema(), reading, recipe_.optimizer.batch_size, need_on(runtime.compute()),
               runtime.allocator(), runtime.pool()),
      gate_(schema(), card_.reference, forced, std::bind_front(&Observer::notice, &observer)),
      table_(recipe_.table, runtime.allocator(), runtime.pool()),
      network_(recipe_.network(runtime.compute())),
      stepper_(network_, table_, group_, runtime.step_options(recipe_, /*stop=*/{}),
               runtime.tracer()),
      optimizer_(runtime.compute(), network_.root(), network_.weights(), recipe_.optimizer),
      trainer_(stepper_, optimizer_, group_, runtime.allocator(), plan.schedule),
      batches_(std::make_unique<Batches>()),
      buffered_(runtime.buffer(*batches_)) {
  stepper_.show_inputs();
  if (observer.wants_scopes()) stepper_.show_scopes();
  if (base == nullptr) return;
  Allocator& allocator = runtime.allocator();
  const Widening widening(base->card.recipe(), recipe_, runtime.compute());
  network_.weights().restore(widening.weights(base->reader.dense(allocator)));
  base->reader.load_table(table_, allocator, runtime.pool(), observer.stop_token());
  trainer_.follow(widening.state(base->reader.state(allocator)));
}

LiveModel::~LiveModel() = default;

// A backlog is judged before it is learnt, and so are the rows after a broken block, while they
// keep coming. Other rows are not kept waiting.
bool LiveModel::may_wait(int64_t new_rows) const {
  constexpr int64_t kRowsOfABacklog = 8192;
  if (!gate_.cause().empty() || new_rows >= kRowsOfABacklog) return true;
  return !gate_.is_healthy() && seconds_since(last_arrival_) < 0.5 &&
         seconds_since(waiting_since_) < 30;
}

LiveModel::Tally LiveModel::learn(std::span<const input::Chunk> chunks, bool last) {
  auto [batches, bad_rows, first_fault] = batcher_.batches_of(chunks);
  Tally tally = {.bad = bad_rows, .first_fault = std::move(first_fault)};
  int64_t new_rows = 0;
  for (const Batch& batch : batches) new_rows += batch.rows;
  if (new_rows > 0) {
    if (waiting_.empty()) waiting_since_ = Clock::now();
    waiting_.insert(waiting_.end(), batches.begin(), batches.end());
    batches_->all = std::move(batches);
    buffered_->start({});
    int64_t rows_after = new_rows;
    stepper_.score(*buffered_,
                   [&](const Step& step) { gate_.add(step, rows_after -= step.batch.rows); });
    buffered_->shutdown();
    batches_->all.clear();
    last_arrival_ = Clock::now();
  }

  for (const bool admitted : gate_.take_verdicts(last || !may_wait(new_rows))) {
    (admitted ? tally.learnt : tally.rejected) += waiting_.front().rows;
    if (admitted) batches_->all.push_back(std::move(waiting_.front()));
    waiting_.pop_front();
  }
  if (tally.learnt == 0) return tally;
  optimizer_.expect_short_batches(static_cast<float>(batches_->all.front().rows) /
                                  static_cast<float>(recipe_.optimizer.batch_size));
  trainer_.run_more(*buffered_, {.after_step = std::bind_front(&LiveModel::count_step, this)});
  buffered_->shutdown();
  batches_->all.clear();
  return tally;
}

void LiveModel::count_step(const Step& step, const Progress& progress) {
  constexpr int64_t kRowsOfAFigure = 25'000;
  if (latest_rows_ >= kRowsOfAFigure) {
    earlier_ = std::exchange(latest_, {});
    latest_rows_ = 0;
  }
  latest_.add(step.outcomes, negative_weight_);
  latest_rows_ += step.batch.rows;
  observer_.step_done(progress, step.scope);
}

void LiveModel::save(bool stale_candidates, FunctionRef<void(const Learnt&, ModelCard)> commit) {
  const Span span(runtime_.tracer(), "save");
  const NamedTensors dense = network_.weights().save(kLargestWeight);
  Metrics recent = earlier_;
  recent.merge(latest_);
  const TableUsage usage = table_.usage();
  ModelCard card = card_;
  card.reference.norms = gate_.norms();
  card.result.kept = {.pass = 1,
                      .validation = Validation::kProgressive,
                      .quality = recent.quality().name_after(schema().targets),
                      .table_rows = usage.rows,
                      .table_bytes = usage.bytes,
                      .digest = digest_of(dense, table_.digest())};
  commit({.dense = dense,
          .state = trainer_.save(),
          .table = table_,
          .stale_candidates = stale_candidates},
         std::move(card));
}

}  // namespace spate
