#include "spate/train/stepper.h"

#include <fmt/ranges.h>

#include <algorithm>
#include <array>
#include <deque>
#include <exception>
#include <set>

#include "spate/base/error.h"
#include "spate/base/random.h"
#include "spate/base/text.h"
#include "spate/data/batch_slice.h"
#include "spate/train/device_table.h"
#include "spate/train/staged_embeddings.h"

namespace spate {
namespace {

// What the host reads of a step, in the order of result_names().
enum Result { kLogits, kLabels, kWeights, kLosses, kRows };
using ResultNames = std::array<std::string, 5>;

constexpr std::string_view kOnHost = "host/";

const ResultNames& result_names() {
  static const ResultNames names = {"host/logits", "host/labels", "host/weights", "host/losses",
                                    "host/rows"};
  return names;
}

double total(std::span<const float> values) {
  return std::ranges::fold_left(values, 0.0, std::plus());
}

}  // namespace

std::vector<std::string> StepScope::names() const {
  std::set<std::string> found;
  for (const Scope* scope : {&scope_, &layers()}) {
    for (std::string& name : scope->names()) {
      if (name.starts_with(kOnHost)) name.erase(0, kOnHost.size());
      if (find(name) != nullptr) found.insert(name);
    }
  }
  return {found.begin(), found.end()};
}

Tensor StepScope::fetch(const std::string& name) const {
  if (const Tensor* value = find(name)) return compute_.read(*value);
  const std::vector<std::string> known = names();
  throw InputError("the step has no value {}.{} It has {}.", quote(name), suggest(name, known),
                   fmt::join(known, ", "));
}

// What was reported comes first, since only that is alike on every device.
const Tensor* StepScope::find(const std::string& name) const {
  for (const std::string& spelt : {std::string(kOnHost) + name, name}) {
    const Tensor* value = std::get_if<Tensor>(scope_.find(spelt));
    if (value != nullptr && *value) return value;
  }
  return std::get_if<Tensor>(layers().find(name));
}

const Scope& StepScope::layers() const {
  if (replay_) std::exchange(replay_, nullptr)(layers_);
  return layers_;
}

double Step::loss() const { return total(losses); }

double Step::weight() const {
  return outcomes.weights.empty() ? static_cast<double>(batch.rows) : total(outcomes.weights);
}

// One call of train() or score(). `update_` is null in the second.
class Stepper::Pass {
 public:
  Pass(Stepper& stepper, DenseUpdate* update, int64_t step, OnStep on_step)
      : s_(stepper),
        compute_(stepper.network_.compute()),
        update_(update),
        embeddings_(update != nullptr && stepper.device_table_ ? *stepper.device_table_
                                                               : *stepper.embeddings_),
        step_(step),
        on_step_(on_step) {}

  // Returns whether it stopped at `most_steps`, and not at the reader's end.
  bool run(Reader& reader, int64_t most_steps) try {
    const size_t ahead = steps_ahead();
    for (; most_steps > 0; --most_steps) {
      std::optional<Batch> batch = next(reader);
      if (!batch) break;
      const StepInfo info = {update_ != nullptr ? Use::kTraining : Use::kScoring, step_++,
                             rate_scale_};
      embeddings_.prefetch(batch->keys, info);

      // Rows that learn on the host leave the device idle from the end of one step until the next
      // is queued. Only what the next one depends on is done in between.
      if (update_ != nullptr && embeddings_.overlap() != Overlap::kWholeSteps &&
          !in_flight_.empty())
        commit(in_flight_.back());
      queue(*std::move(batch), info);
      finish_all_but(ahead);
    }
    drain();
    return most_steps == 0;
  } catch (...) {
    abandon();
    throw;
  }

 private:
  struct InFlight {
    Batch batch;
    int64_t all_rows;
    StepInfo info;
    QueuedStep queued;
    bool committed = false;

    std::span<float> read(Result which) const {
      return std::get<Tensor>(queued.fetched[which]).host<float>();
    }
  };

  std::span<const Target> targets() const { return s_.network_.architecture().targets; }

  // How many steps may be left unreported when the host turns to the next.
  size_t steps_ahead() const {
    constexpr size_t kToRideOutASlowStep = 3;
    // The CPU has nothing to overlap. Ranks may differ in device, but have to agree on this, or
    // their collectives would differ in order.
    const bool overlaps = !compute_.device.place().host_can_access() &&
                          embeddings_.overlap() != Overlap::kNone && !shows_scope();
    if (s_.group_.sum(overlaps ? 0.0 : 1.0) > 0) return 0;
    return embeddings_.overlap() == Overlap::kWholeSteps ? kToRideOutASlowStep : 1;
  }

  bool shows_scope() const { return s_.shows_scopes_ && update_ != nullptr; }
  bool shows_inputs() const { return s_.shows_inputs_ && update_ == nullptr; }

  std::optional<Batch> next(Reader& reader) {
    std::optional<Batch> batch;
    bool interrupted = s_.options_.stop.stop_requested();
    std::exception_ptr unavailable;
    try {
      if (!interrupted) batch = reader.next();
    } catch (const Interrupted&) {
      interrupted = true;
    } catch (const Unavailable&) {
      unavailable = std::current_exception();
    }
    const Group::Vote all =
        s_.group_.agree({batch ? batch->examples() : 0, batch.has_value(), interrupted,
                         unavailable != nullptr, batch ? batch->progress : 0});
    // All stop before the same step, with the model whole, so that they can save it together.
    if (all.interrupted || all.unavailable) {
      drain();
      if (all.interrupted) throw Interrupted();
      if (unavailable) std::rethrow_exception(unavailable);
      throw Unavailable("another rank gave up on its input. Run again once the store answers");
    }
    all_rows_ = all.rows;
    rate_scale_ = s_.options_.annealing.rate_scale(all.progress);
    if (all.has_batch && !batch) return s_.network_.empty_batch();
    return batch;
  }

  void queue(Batch batch, const StepInfo& info) {
    QueuedStep queued =
        s_.monitor_.run([&](Scope& scope) { step(scope, batch, info); }, result_names());
    if (!shows_inputs() && !shows_scope())
      batch.inputs = {};  // the reader may have their memory back
    in_flight_.emplace_back(std::move(batch), all_rows_, info, std::move(queued));
  }

  void step(Scope& scope, Batch& batch, const StepInfo& info) {
    std::array<Tensor, std::tuple_size_v<ResultNames>> results;
    results[kLabels] = batch.inputs.labels;
    results[kWeights] = batch.inputs.weights;
    for (Tensor* input : batch.inputs.tensors()) *input = compute_.upload(*input, scope);

    const bool training = update_ != nullptr;
    if (training) {
      update_->scale_rate(info.rate_scale);
      update_->begin_step(scope);
    }
    const Tensor rows = embeddings_.pull(scope);
    const auto ready = [&](const std::string& parameter, const Tensor& gradient) {
      update_->ready(parameter, gradient);
    };
    const auto run = [&](const TapeRun& part) {
      return run_tape(part, s_.network_.weights(), info.number);
    };
    const TapeRun whole = {compute_, scope, batch, rows, 0, ready};
    if (is_sliced(batch) && shows_scope()) remember_weights();
    const TapeResults found = is_sliced(batch) ? s_.sliced_->run(whole, training, run) : run(whole);
    results[kLogits] = found.logits;
    results[kLosses] = found.losses;

    if (training) {
      update_->finish();
      embeddings_.push(found.row_gradients, scope);
      scope.set("rows", rows);
      scope.set("rows@grad", found.row_gradients);
    } else if (shows_inputs()) {
      results[kRows] = rows;
      for (Tensor* input : batch.inputs.tensors()) *input = compute_.download(*input, scope);
    }
    for (size_t i = 0; i < results.size(); ++i) {
      scope.set(result_names()[i], compute_.download(results[i], scope));
    }
  }

  bool is_sliced(const Batch& batch) const { return s_.sliced_ && batch.rows > 0; }

  // Forward and, in training, backward. Slices call it side by side.
  TapeResults run_tape(const TapeRun& run, Parameters& weights, int64_t step) const {
    const bool training = update_ != nullptr;
    Tape tape(run.compute, run.scope, weights, training ? s_.options_.precision : Precision::kFp32,
              training ? std::optional(hash_of(s_.options_.seed, step)) : std::nullopt,
              run.first_row);
    const Var rows = tape.input(run.rows);
    if (s_.network_.architecture().towers) return run_towers(run, rows);
    const std::vector<Var> members = [&] {
      const Span span(s_.tracer_, "forward");
      return s_.network_.members(rows, run.batch);
    }();
    const Tensor logits = s_.network_.combine(members).tensor();
    if (!training) return {logits};

    const Span span(s_.tracer_, "backward");
    std::vector<Var> losses;
    losses.reserve(members.size());
    for (const Var outputs : members) losses.push_back(loss_of(with_offsets(outputs, run), run));
    const Tensor mean_losses = mean(losses).tensor();
    tape.backward(*std::ranges::fold_left_first(losses, std::plus()), run.ready);
    return {logits, mean_losses, tape.gradient(rows)};
  }

  Var loss_of(Var outputs, const TapeRun& run) const {
    const BatchInputs& inputs = run.batch.inputs;
    const Var loss = multi_task_loss(targets(), outputs, inputs.labels, inputs.weights,
                                     s_.options_.common_error_damping);
    if (!s_.network_.architecture().ranks) return loss;
    return loss +
           ranking_loss(targets().front(), outputs, inputs.labels, inputs.weights, inputs.places);
  }

  TapeResults run_towers(const TapeRun& run, Var rows) const {
    const Var outputs = [&] {
      const Span span(s_.tracer_, "forward");
      const Towers towers = s_.network_.towers(rows, run.batch);
      return update_ != nullptr ? towers.loss() : towers.vectors();
    }();
    if (update_ == nullptr) return {outputs.tensor()};
    const Span span(s_.tracer_, "backward");
    rows.tape().backward(outputs, run.ready);
    return {outputs.tensor(), outputs.tensor(), rows.tape().gradient(rows)};
  }

  // Slices keep no layer's values, and never make some. So if those are asked for, the step is run
  // again in one piece, from the weights that it had.
  void remember_weights() {
    for (const auto& [name, weight] : s_.network_.weights().all()) {
      compute_.stream.copy(weight.bytes(), earlier_weights_.get(name, weight.shape()).bytes());
    }
  }

  void replay(const InFlight& step, Scope& scope) {
    const Architecture& shape = s_.network_.architecture();
    BatchSlice all = BatchSlicer(shape.fields, shape.history_fields(), compute_.allocator)
                         .cut(step.batch, step.queued.scope->get("rows"), 0, step.batch.rows, true);
    all.disable_by_key();
    run_tape({compute_, scope, all.batch, all.rows, 0, [](const std::string&, const Tensor&) {}},
             earlier_weights_, step.info.number);
  }

  Var with_offsets(Var logits, const TapeRun& run) const {
    const Batch& batch = run.batch;
    const std::vector<float>& offsets = s_.offsets_;
    if (offsets.empty() || batch.latest.empty()) return logits;
    const Tensor added(run.compute.allocator, compute_.device.staging_place(), DType::kFloat32,
                       logits.shape());
    for (size_t i = 0; float& value : added.host<float>()) {
      value = batch.latest[i / offsets.size()] ? offsets[i % offsets.size()] : 0;
      ++i;
    }
    return logits + logits.tape().constant(run.compute.upload(added, run.scope));
  }

  // Leaves the model whole.
  void drain() {
    finish_all_but(0);
    embeddings_.flush();
  }

  // Destructors are about to wait for the device, which may be waiting for a rank that has gone.
  void abandon() const {
    try {
      if (update_ != nullptr) update_->wait();
    } catch (const Error&) {
      return;  // the first error is the one to tell
    }
  }

  void finish_all_but(size_t newest) {
    for (; in_flight_.size() > newest; in_flight_.pop_front()) {
      commit(in_flight_.front());
      report(in_flight_.front());
    }
  }

  void commit(InFlight& step) {
    if (std::exchange(step.committed, true)) return;
    if (update_ != nullptr) update_->wait();
    if (!step.queued.done->fired()) {
      const Span span(s_.tracer_, "wait for device");
      step.queued.done->wait();
    }
    if (update_ == nullptr) return require_finite_scores(step.read(kLogits));
    if (!all_finite(step.read(kLogits)) || !all_finite(step.read(kLosses))) {
      throw Diverged(
          "training diverged: the loss is not finite at step {}. Try a smaller --lr or "
          "--sparse-lr.",
          format_count(step.info.number + 1));
    }
    embeddings_.commit(step.info);
  }

  void report(const InFlight& step) {
    const Span span(s_.tracer_, "report");
    for (float& logit : step.read(kLogits)) logit += s_.options_.logit_offset;
    std::optional<StepScope> scope;
    if (shows_scope()) {
      scope.emplace(*step.queued.scope, compute_, [&](Scope& layers) {
        if (is_sliced(step.batch)) replay(step, layers);
      });
    }
    on_step_({step.batch,
              step.all_rows,
              {targets(), step.read(kLogits), step.read(kLabels), step.read(kWeights),
               step.batch.groups},
              step.read(kLosses),
              scope ? &*scope : nullptr,
              step.read(kRows)});
  }

  Stepper& s_;
  const Compute& compute_;
  DenseUpdate* update_;
  DeviceEmbeddings& embeddings_;
  int64_t step_;  // the number of the next
  OnStep on_step_;
  int64_t all_rows_ = 0;            // of the last batch taken
  float rate_scale_ = 1;            // likewise
  std::deque<InFlight> in_flight_;  // oldest first
  Scope earlier_;
  Parameters earlier_weights_{compute_, earlier_};
};

Stepper::Stepper(Network& network, Embeddings& table, Group& group, StepperOptions options,
                 Tracer* tracer)
    : Stepper(network, std::make_unique<StagedEmbeddings>(table, network.compute(), tracer), group,
              std::move(options), tracer) {
  const Compute& compute = network.compute();
  if (!compute.device.place().host_can_access() && table.local_table() != nullptr &&
      options_.device_table_bytes != 0) {
    device_table_ =
        std::make_unique<DeviceTable>(table, compute, options_.device_table_bytes, tracer);
  }
}

Stepper::Stepper(Network& network, std::unique_ptr<DeviceEmbeddings> embeddings, Group& group,
                 StepperOptions options, Tracer* tracer)
    : network_(network),
      embeddings_(std::move(embeddings)),
      group_(group),
      options_(std::move(options)),
      tracer_(tracer),
      monitor_(network.root(), {&network.compute().stream}, options_.scopes, tracer) {
  ensure(embeddings_->width() == network.row_layout().width(),
         "the model reads rows of {} values, but the table's have {}", network.row_layout().width(),
         embeddings_->width());
  if (network.compute().kernels.cores() != nullptr) {
    sliced_.emplace(network.compute(), network.architecture(), tracer);
  }
}

bool Stepper::train(Reader& reader, DenseUpdate& update, int64_t first_step, int64_t most_steps,
                    OnStep on_step) {
  return Pass(*this, &update, first_step, on_step).run(reader, most_steps);
}

void Stepper::score(Reader& reader, OnStep on_step) {
  Pass(*this, nullptr, 0, on_step).run(reader, kEveryStep);
}

}  // namespace spate
