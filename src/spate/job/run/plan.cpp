#include "spate/job/run/plan.h"

#include <fmt/ranges.h>

#include <algorithm>
#include <cmath>
#include <ranges>
#include <utility>

#include "spate/assess/turnover.h"
#include "spate/base/random.h"
#include "spate/job/recommend/recommender_plan.h"
#include "spate/job/run/batch_size.h"
#include "spate/job/run/model_defaults.h"
#include "spate/job/run/open.h"

namespace spate {
namespace {

// Adam moves a weight by about its rate in a step. Without hidden layers, each of a few weights has
// far to go.
float default_rate(const Model& model, std::string_view optimizer) {
  if (optimizer != "adam") return 0.05F;
  return model.uses_hidden ? 0.001F : 0.01F;
}

// The batch, and the rate and the damping that go with it.
void choose_step(Options& options, const Plan::Start& start, std::optional<int64_t> rows,
                 bool shuffle, const BaseModel* base) {
  const bool adapts = start.format > 1 && options.mode != "async";
  const auto rate_for = [&](int64_t batch_size) {
    // A small batch has only a few requests.
    const float share = static_cast<float>(std::min(batch_size, kUsualBatch)) / kUsualBatch;
    return default_rate(find_model(options.model), options.optimizer) *
           (options.optimizer == "adam" ? rate_factor(batch_size) : 1) *
           (ranks_by_numbers(start.schema) ? std::sqrt(share) : 1);
  };
  if (!options.batch_size) options.batch_size = start.batch_size_for(rows, shuffle);
  int64_t& batch_size = *options.batch_size;
  bool damps = adapts;
  if (base != nullptr) {
    const Options was = base->card.options.options();
    if (was.damping && rows && !start.given.has("batch-size")) {
      batch_size =
          std::min(batch_size, std::max(default_batch_size(rows, kAnyThreads), kUsualBatch));
    }
    const bool changed = was.batch_size != batch_size;
    if (changed && !start.given.has("lr") && was.lr == was.batch_size.transform(rate_for))
      options.lr.reset();
    damps = adapts && (changed || was.damping);
  }
  if (!options.lr) options.lr = rate_for(adapts ? batch_size : kUsualBatch);
  if (!options.damping && damps) options.damping = default_damping(batch_size);
  if (options.damping == 0) options.damping.reset();
}

// A step moves one row for each field, and they all move the same logit. So the more fields there
// are, the smaller each row's step has to be. Vectors move it by more than a lone weight does,
// and can take their time if the first pass is one of many.
float default_sparse_rate(const Model& model, int64_t fields, bool hurried) {
  const float for_vectors = hurried ? 1 : 0.6F;
  const float budget = model.uses_vectors ? for_vectors : 2;
  return budget / static_cast<float>(std::clamp<int64_t>(fields, 8, 100));
}

// Rows that are read once cannot be learnt by heart. Beyond that, a penalty stands for a belief
// about the weights, which the rows outweigh as they grow in number. A model that is continued has
// learnt from rows that are not counted here, and a penalty sized without them would undo that.
void choose_regularisers(Options& options, std::optional<int64_t> passes, int64_t rows) {
  constexpr float kDensePrior = 20;
  constexpr float kStrongestDenseDecay = 1e-3F;
  constexpr float kSparsePrior = 15;
  const bool penalised = passes != 1 && options.init_from.empty();
  const float per_row = !penalised ? 0 : 1 / static_cast<float>(std::max<int64_t>(rows, 1));
  if (!options.weight_decay)
    options.weight_decay = std::min(kDensePrior * per_row, kStrongestDenseDecay);
  if (!options.sparse_decay) options.sparse_decay = kSparsePrior * per_row;
  if (!options.id_dropout) options.id_dropout = passes == 1 ? 0 : 1;
}

int64_t independent_rows(const Schema& schema, int64_t rows) {
  if (!ranks_by_numbers(schema)) return rows;
  return rows * schema.find(SchemaColumn::Kind::kGroup)->distinct /
         std::max<int64_t>(schema.sampled_rows, 1);
}

std::string hex(uint64_t hash) { return fmt::format("{:016x}", hash); }

// `usual` is what the model that is continued took its time from.
std::optional<RowTime> time_of(const Options& options, Dataset& data, const Plan::Start& start,
                               const std::string& usual) {
  const bool told = !options.input.time.empty();
  if (start.live || (!told && (start.format == 1 || usual == "none"))) return std::nullopt;
  return data.find_time(start.schema, usual);
}

// Sets how the plan validates, and whether it shuffles.
void choose_validation(Plan& plan, const Options& options, Dataset& data, const Plan::Start& start,
                       const std::optional<RowTime>& time, Observer& observer) {
  const bool by_flag = time && !options.input.time.empty();
  const auto choose = [&](Validation validation, bool forward = false) {
    plan.validation = validation;
    plan.forward_by = forward ? time->column : "";
  };
  const auto choose_progressive = [&] {
    choose(Validation::kProgressive);
    if (!time || !plan.order.shuffle) return;
    observer.notice(fmt::format(
        "rows are scored after later ones by {} have been trained on, so the figures may look "
        "better than those of the next period",
        quote(time->column)));
  };
  plan.order.shuffle = options.shuffle != "none";

  if (!options.valid.empty()) {
    if (by_flag) observer.notice("--valid is given, so no rows are held out by --time");
    return validates_on_files(options) ? choose(Validation::kFiles) : choose_progressive();
  }
  if (!data.can_reread()) {
    if (by_flag) {
      throw InputError(
          "--time has to read the input twice, which a pipe does not allow. Save it to a file.");
    }
    if (!time || !time->in_order || (start.given.has("shuffle") && plan.order.shuffle))
      return choose_progressive();
    plan.order.shuffle = false;
    return choose(Validation::kProgressive, true);
  }
  if (time && data.hold_out_by(start.schema, *time)) {
    plan.ends_in_order = data.ends_in_order(start.schema);
    return choose(Validation::kHeldOut, true);
  }
  // Scoring each batch before it is learnt costs nothing, but flatters a row whose copy came first.
  if (!options.init_from.empty() && !by_flag &&
      (start.format == 1 || !data.has_copies(start.schema)))
    return choose(Validation::kProgressive);
  if (data.held_out_share(start.schema) > 0) return choose(Validation::kHeldOut);
  observer.notice("there are too few rows to hold any out for validation");
  choose(Validation::kProgressive);
}

std::optional<int64_t> choose_passes(const Options& options, Validation validation,
                                     bool can_reread) {
  if (options.epochs > 1 && !can_reread) {
    throw InputError(
        "--epochs {} has to read the input again, which a pipe does not allow. Save it to a file.",
        *options.epochs);
  }
  if (options.epochs) return options.epochs;
  const bool once =
      validation == Validation::kProgressive || !can_reread || !options.init_from.empty();
  return once ? std::optional<int64_t>(1) : std::nullopt;
}

// Where IDs come and go, what is learnt of the early ones is of no use later, and a shuffle would
// drown the latest rows in them.
bool drifts(const Plan& plan, const Options& options, const Plan::Start& start, Dataset& data) {
  return start.format > 1 && plan.ends_in_order && plan.order.shuffle &&
         !start.given.has("shuffle") && options.epochs.value_or(1) == 1 &&
         *data.rows() > kMostRowsOfASmallInput &&
         has_turnover(IdSample(*data.sample_rows(start.schema, kScoringBatch), start.schema));
}

// Whether the latest rows have enough of each class to show that their rate has moved by a few
// percent.
bool would_show_drift(Dataset& data, const Schema& schema) {
  constexpr double kFewestOfAClass = 2500;
  const double rate = schema.targets.front().mean;
  return static_cast<double>(*data.rows()) * data.held_out_share(schema) *
             std::min(rate, 1 - rate) >=
         kFewestOfAClass;
}

// A trial has to be long enough to use up the patience, and is worth it if it saves half a pass.
int64_t trial_rows_for(int64_t rows, int64_t batch_size) {
  const int64_t trial = std::max(StoppingRule::kPatience * batch_size * 5 / 4, rows / 8);
  return 2 * trial <= rows ? trial : 0;
}

RunInputs inputs_of(const Plan::Start& start, Validation validation, Dataset& data, Dataset* valid,
                    const BaseModel* base) {
  RunInputs inputs;
  inputs.data = mark_of(data, start.format);
  inputs.known_rows = start.known_rows;
  if (data.can_reread()) {
    inputs.rows = data.contents()->rows;
    inputs.signature = text_of_hashes(data.sketch().signature());
  }
  inputs.valid = validation == Validation::kHeldOut ? "held out" : "none";
  if (valid != nullptr) {
    const bool by_rows = start.format > 1 && valid->can_reread();
    inputs.valid = hex(by_rows ? valid->contents()->all : valid->fingerprint());
  }
  if (base != nullptr) inputs.base = base->card.result.kept.digest;
  return inputs;
}

}  // namespace

bool validates_on_files(const Options& options) {
  return !options.valid.empty() && options.valid != std::vector<std::string>{"none"};
}

Options training_options(Settings settings, std::optional<BaseModel>& base) {
  const std::string folder = settings.options().init_from;
  if (folder.empty()) return settings.options();

  ModelReader reader(folder);
  ModelCard card = ModelCard::of(reader, folder);
  settings.fill_from(card.options, Option::Role::kRecipe);
  const auto changes = settings.changes_from(card.options, Option::Role::kFixed);
  if (!changes.empty()) {
    throw InputError(
        "--init-from keeps the columns and the architecture of {}, and {}. Leave that option out, "
        "or train a new model.",
        folder, fmt::join(changes, ", and "));
  }
  std::error_code absent;
  base.emplace(std::move(reader), std::move(card),
               std::filesystem::equivalent(folder, settings.options().out, absent));
  return settings.options();
}

std::string mark_of(Dataset& data, int format) {
  if (!data.can_reread()) return "";
  return hex(format == 1 ? data.fingerprint() : hash_of(data.fingerprint(), data.contents()->all));
}

// Rows that are learnt in order stay fresher in small batches, so only shuffled ones grow. A run
// that is resumed keeps what other threads chose for it.
int64_t Plan::Start::batch_size_for(std::optional<int64_t> rows, bool shuffle) const {
  if (!shuffle) return default_batch_size(rows, 1);
  if (!resumed_batch_size) return default_batch_size(rows, threads);
  return std::clamp(*resumed_batch_size, default_batch_size(rows, 1),
                    default_batch_size(rows, kAnyThreads));
}

Plan::Plan(Options options, const Start& start, Dataset& data, Dataset* valid,
           const BaseModel* base, Observer& observer) {
  const Schema& schema = card.schema = start.schema;
  card.format = start.format;
  if (schema.events) {
    plan_recommender(*this, options, start, data, valid, base, observer);
    card.inputs = inputs_of(start, validation, data, valid, base);
    if (events->validation.repeats) card.inputs.valid += ", with repeats";
    if (!data.can_reread()) card.inputs.data = hex(events->counts.mark);
    return;
  }
  refuse_recommender_options(start.given);
  choose_model(schema, start.format, options);

  const std::string usual = base != nullptr ? base->card.time : "";
  const std::optional<RowTime> time = time_of(options, data, start, usual);
  choose_validation(*this, options, data, start, time, observer);
  card.time = !options.input.time.empty() ? options.input.time : time ? time->column : usual;

  card.inputs = inputs_of(start, validation, data, valid, base);

  const bool follows_drift = drifts(*this, options, start, data);
  if (follows_drift) {
    order.shuffle = false;
    observer.notice(fmt::format(
        "IDs come and go over {}, so the rows are learnt once, in order. To shuffle them, pass "
        "--shuffle rows",
        quote(forward_by)));
  }
  choose_step(options, start, data.rows(), order.shuffle, base);
  const bool can_reread = data.can_reread() && (valid == nullptr || valid->can_reread());
  const std::optional<int64_t> passes =
      follows_drift ? 1 : choose_passes(options, validation, can_reread);
  const int64_t rows = data.rows().value_or(0);
  // A run of format 1 goes on as its release began it.
  const bool shuffles_anew = start.format > 1 && order.shuffle && data.can_reread();
  if (base == nullptr) choose_counts(data, start.format, card.schema, options);
  // A trial would leave the counts of its own rows alone.
  const int64_t trial_rows = shuffles_anew && !passes && !options.has_counts() && !schema.ranks()
                                 ? trial_rows_for(rows, *options.batch_size)
                                 : 0;
  if (!options.sparse_lr) {
    options.sparse_lr = default_sparse_rate(find_model(options.model), schema.fields(),
                                            passes == 1 || trial_rows > 0);
  }
  if (!options.anneal && shuffles_anew) options.anneal = 0.3F;
  if (options.anneal == 0) options.anneal.reset();
  const bool plain_first_pass = options.anneal && passes != 1 && !options.sparse_decay &&
                                !options.id_dropout && !ranks_by_numbers(schema);
  choose_regularisers(options, passes, independent_rows(schema, rows));
  if (!options.members) options.members = default_members(options, passes, rows);
  card.options = Settings::recorded(options);
  recipe = Recipe::of(schema, options);
  recipe.table.plain_first_pass = plain_first_pass;
  if (recipe.table.counts && base != nullptr)
    recipe.table.run =
        1 + static_cast<int64_t>(std::strtoull(card.inputs.base.c_str(), nullptr, 16) % 0xFFFF);

  order = {.batch_size = recipe.optimizer.batch_size,
           .seed = recipe.seed,
           .shuffle = order.shuffle,
           .hold_out = validation == Validation::kHeldOut,
           .weight_unit = schema.mean_weight,
           .same_period = validation == Validation::kHeldOut && !forward_by.empty() &&
                          base == nullptr && start.format > 1 && !follows_drift,
           .trial_rows = trial_rows,
           .format = start.format};
  calibrates = order.hold_out && !options.has_counts() &&
               (forward_by.empty() || would_show_drift(data, schema));
  // Rows from the sampled input stand for more negatives than they hold. --valid is real traffic.
  const double negative_weight = 1 / options.negative_rate;
  schedule = {.passes = passes,
              .checkpoint_every = options.checkpoint_every,
              .training_negative_weight = negative_weight,
              .validation_negative_weight = order.hold_out ? negative_weight : 1};
}

std::optional<TrainingOrder> Plan::final_order() const {
  if (!order.hold_out || order.format == 1) return std::nullopt;
  TrainingOrder held_out = order;
  held_out.only_held_out = true;
  if (ends_in_order) held_out.shuffle = false;  // so the very latest rows are the freshest
  return held_out;
}

Annealing Plan::final_annealing() const {
  if (recipe.annealing.share == 0 || !forward_by.empty()) return {};
  return {.share = 1, .peak = 0.3F};
}

std::vector<float> Plan::final_offsets(const Quality& held_out) const {
  // About what the rate of a label drifts by from one period to the next.
  constexpr double kMostLearnt = 0.15;
  std::vector<float> offsets;
  for (const auto& [i, target] : std::views::enumerate(card.schema.targets)) {
    if (forward_by.empty() || std::cmp_greater_equal(i, target_count(held_out))) return {};
    const double bias =
        of_target(held_out, i).bias.value_or(0) / (target.is_regression() ? target.deviation : 1);
    offsets.push_back(static_cast<float>(bias - std::clamp(bias, -kMostLearnt, kMostLearnt)));
  }
  return offsets;
}

KeptModel Plan::kept_after(const PassResult& pass) const {
  return {.pass = pass.progress.pass + 1,
          .validation = validation,
          .time = forward_by,
          .quality = Quality(pass.quality).name_after(card.schema.targets)};
}

}  // namespace spate
