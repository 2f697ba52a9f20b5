#include "spate/job/recommend/recommender_plan.h"

#include <algorithm>

#include "spate/job/run/batch_size.h"

namespace spate {
namespace {

// The events of a set share one query for their negatives, so they can afford more of those, and
// longer vectors. Larger blocks then spread the cost of the negatives' rows.
struct TowerDefaults {
  int dim;
  int64_t negatives;
  int64_t block_size;
  int64_t max_history;
  float temperature;
  float sparse_rate;
};
constexpr TowerDefaults kForSequences = {128, 256, 256, 50, 0.1F, 0.05F};
constexpr TowerDefaults kForSets = {192, 4096, 2048, 30, 0.08F, 0.1F};

const TowerDefaults& defaults_of(const Model& model) {
  return model.is_causal ? kForSequences : kForSets;
}

const Model& choose_towers(const Schema& schema, const Settings& given, Options& options) {
  for (const char* name : {"hidden", "layer-norm", "wide", "cross-layers", "cross-rank", "experts",
                           "counts", "members", "shuffle", "damping", "negative-rate"}) {
    if (given.has(name)) throw InputError("--{} is not for a recommender. Leave it out.", name);
  }
  const bool ordered = !schema.events->time.empty();
  if (options.model.empty()) options.model = ordered ? "sasrec" : "two_tower";
  const Model& model = find_model(options.model);
  if (model.user_tower == nullptr) {
    throw InputError("{} scores labelled rows. With --user, choose two_tower or sasrec.",
                     model.name);
  }
  if (model.is_causal && !ordered)
    throw InputError("{} learns from the order of events, so it needs --time.", model.name);
  if (!model.is_causal && (options.blocks || options.heads))
    throw InputError("--blocks and --heads are for sasrec, which needs --time. Leave them out.");
  return model;
}

// A model that is continued has brought its own.
void choose_shape(const Model& model, const Settings& given, Options& options) {
  const TowerDefaults& usual = defaults_of(model);
  if (options.init_from.empty()) {
    if (!given.has("dim")) options.dim = usual.dim;
    if (!given.has("dropout")) options.dropout = 0.2F;
  }
  if (!options.negatives) options.negatives = usual.negatives;
  if (!options.temperature) options.temperature = usual.temperature;
  if (!options.max_history) options.max_history = usual.max_history;
  if (!options.top) options.top = kUsualTop;
  if (options.dim < 4) throw InputError("a recommender needs a --dim of 4 or more.");
  if (!model.is_causal) return;
  if (!options.blocks) options.blocks = 1;
  if (!options.heads) options.heads = 1;
  if (options.dim % *options.heads != 0)
    throw InputError("--heads {} does not divide --dim {}.", *options.heads, options.dim);
}

void choose_rates(const Model& model, Plan::Start start, int64_t examples, Options& options) {
  // A set's batch is that many times a usual one, since its blocks are larger.
  const int64_t times = model.is_causal ? 1 : 4;
  if (start.resumed_batch_size) *start.resumed_batch_size /= times;
  // That of a model which is continued would leave a small night too few steps.
  if (!start.given.has("batch-size")) {
    options.batch_size = std::min(options.batch_size.value_or(INT64_MAX),
                                  times * start.batch_size_for(examples / times, /*shuffle=*/true));
  }
  if (!options.lr)
    options.lr = options.optimizer == "adam" ? 0.001F * rate_factor(*options.batch_size) : 0.05F;
  if (!options.sparse_lr) options.sparse_lr = defaults_of(model).sparse_rate;
  if (!options.anneal) options.anneal = 0.3F;
}

// Lists against every item are dear, and what is held out is learnt only once. So a pass is
// measured on few users, but on no fewer than can tell two passes apart.
void choose_users(Plan& plan, const Options& options, bool has_later_events, const BaseModel* base,
                  Observer& observer) {
  constexpr int64_t kFewestUsers = 4000;
  constexpr int64_t kMostUsers = 50'000;
  // That is about a tenth of the time of training on it.
  constexpr int64_t kScoresForAnEvent = 256;
  input::EventLog& log = *plan.events;
  const int64_t affordable = log.examples * kScoresForAnEvent / log.catalogue->size();
  const auto hold_out = [&](double after) {
    const int64_t wanted = std::min(affordable, log.examples / 100);
    return log.hold_out_users(std::clamp(wanted, kFewestUsers, kMostUsers), options.repeat, after);
  };
  // Only its time can show that a model which is continued has not learnt an event.
  const auto hold_out_new = [&] {
    return base != nullptr && log.hold_out.ordered && hold_out(base->card.schema.events->latest);
  };

  if (has_later_events) {
    log.validate_on_later_events(kMostUsers, options.repeat);
  } else if (options.valid.empty() && !hold_out_new()) {
    plan.measures_for_gate = base != nullptr;
    if (!hold_out(input::EventHoldOut().after)) {
      observer.notice("there are too few users to hold any events out for validation");
    } else if (plan.measures_for_gate) {
      observer.notice(
          "the model that is continued may have learnt these events, so no figure is given. For "
          "one, pass later events as --valid");
    }
  }
  if (log.validation.repeats && !options.repeat) {
    observer.notice(
        "most users go on to items that they had taken before, so lists are measured as recommend "
        "--repeat makes them");
  }
  plan.validation = has_later_events ? Validation::kFiles : Validation::kHeldOut;
  plan.forward_by = plan.card.schema.events->time;
}

Schedule schedule_of(const Plan& plan, const Options& options) {
  // Recall is noisier than a loss, and gains for longer.
  constexpr int64_t kLeastPatience = 1000;
  constexpr int64_t kMostPatience = 2000;
  // More would make a model that is continued forget what these events lack.
  constexpr int64_t kMostLaterPasses = 5;
  const int64_t steps = divide_up(plan.events->examples, *options.batch_size);  // of a pass
  const bool continues = !options.init_from.empty();
  Schedule schedule = {
      .passes = options.epochs,
      .checkpoint_every = options.checkpoint_every,
      .stopping = {.patience = std::clamp(4 * steps, kLeastPatience, kMostPatience),
                   .most_passes = continues ? kMostLaterPasses : StoppingRule::kMostPasses}};
  if (!schedule.passes && (plan.events->validation.users == 0 || plan.measures_for_gate)) {
    schedule.passes =
        continues ? std::clamp<int64_t>(StoppingRule::kPatience / steps, 2, kMostLaterPasses) : 10;
  }
  return schedule;
}

}  // namespace

void plan_recommender(Plan& plan, Options options, const Plan::Start& start, Dataset& data,
                      Dataset* valid, const BaseModel* base, Observer& observer) {
  Schema& schema = plan.card.schema;
  const Model& model = choose_towers(schema, start.given, options);
  choose_shape(model, start.given, options);

  plan.events = std::make_shared<input::EventLog>(
      start.schema, data, valid,
      base != nullptr ? base->card.schema.events->catalogue.get() : nullptr, options.seed);
  const input::EventLog& log = *plan.events;
  schema.events->catalogue = log.catalogue;
  schema.events->items = log.catalogue->size();
  schema.events->latest = log.counts.latest;
  if (base != nullptr)
    schema.events->latest = std::max(log.counts.latest, base->card.schema.events->latest);
  for (Join& join : schema.joins) join.ids.reset();

  choose_rates(model, start, log.examples, options);
  choose_users(plan, options, valid != nullptr, base, observer);
  plan.card.time = schema.events->time;
  plan.card.options = Settings::recorded(options);
  plan.recipe = Recipe::of(schema, options);
  plan.order = {.batch_size = *options.batch_size,
                .seed = plan.recipe.seed,
                .hold_out = log.hold_out.share > 0};
  plan.event_training = {
      *options.max_history, *options.negatives,
      std::clamp<int64_t>(*options.batch_size / 2, 256, defaults_of(model).block_size),
      model.is_causal};
  plan.schedule = schedule_of(plan, options);
}

void refuse_recommender_options(const Settings& given) {
  for (const char* name :
       {"top", "repeat", "negatives", "temperature", "max-history", "blocks", "heads"}) {
    if (given.has(name))
      throw InputError("--{} is for a recommender, which takes --user and --item.", name);
  }
}

}  // namespace spate
