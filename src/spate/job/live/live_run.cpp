#include "spate/job/live/live_run.h"

#include <nlohmann/json.hpp>

#include <map>

#include "spate/base/memory_level.h"
#include "spate/io/input/live/feed.h"
#include "spate/job/commands.h"
#include "spate/job/live/live_model.h"
#include "spate/job/live/live_publisher.h"
#include "spate/job/run/batch_size.h"

namespace spate {
namespace {

using input::Chunk;

// Fewer rows than this may be all of one class, or otherwise unfit to tell a schema.
constexpr int64_t kRowsToInferSchema = 1000;
constexpr int64_t kRowsToSettleSchema = 8192;
constexpr int64_t kMostBadRowsAtStart = 1000;  // before any row has been learnt

int64_t rows_in(std::span<const Chunk> chunks) {
  return std::ranges::fold_left(chunks | std::views::transform(&Chunk::rows), int64_t{0},
                                std::plus());
}

void refuse_what_cannot_be_live(const Settings& given, Communicator& ranks) {
  const Options options = given.options();
  if (ranks.rank().count > 1 || !options.servers.empty() || options.mode == "async")
    throw InputError(
        "a live run is one process, with no servers. Leave out mpirun, --servers and --mode.");
  if (options.epochs > 1 || validates_on_files(options) || options.anneal > 0 ||
      (given.has("shuffle") && options.shuffle != "none")) {
    throw InputError(
        "a live run learns each row once, as it comes, and scores it before that. Leave out "
        "--epochs, --valid, --shuffle and --anneal.");
  }
}

void require_single_rows(bool has_groups) {
  if (!has_groups) return;
  throw InputError(
      "a recommender or a ranker learns from all the rows of a user or a request together, so it "
      "cannot be trained live. Continue it with --init-from, as often as you like.");
}

// The model in --out is continued, unless --init-from names one that it has not come from.
Settings with_base(Settings settings) {
  const Options options = settings.options();
  if (!settings.has("batch-size")) settings.set("batch-size", {std::to_string(kUsualBatch)});
  const std::optional<ModelCard> held = ModelCard::find(options.out, Saved::kModel);
  if (held && (options.init_from.empty() ||
               (held->result.live && held->inputs.base == ModelReader(options.init_from).digest())))
    settings.set("init-from", {options.out});
  return settings;
}

// A job that runs for months says a thing again, but not often. Thread-safe.
class Throttle {
 public:
  explicit Throttle(Observer& observer) : observer_(observer) {}

  // Sentences with one `key` count as the same.
  void notice(std::string_view key, std::string_view sentence, double seconds) {
    constexpr size_t kMostRemembered = 1000;
    const std::scoped_lock lock(mutex_);
    if (said_.size() > kMostRemembered) said_.clear();
    const auto [said, is_new] = said_.try_emplace(std::string(key));
    if (!is_new && seconds_since(said->second) < seconds) return;
    said->second = Clock::now();
    observer_.notice(sentence);
  }

 private:
  Observer& observer_;
  std::mutex mutex_;
  std::map<std::string, Clock::time_point> said_;
};

class LiveRun {
 public:
  LiveRun(const Settings& settings, ModelWriter& folder, Runtime& runtime, Observer& observer)
      : given_(settings),
        options_(training_options(with_base(settings), base_)),
        runtime_(runtime),
        observer_(observer),
        throttle_(observer),
        reading_(reading()),
        feed_(input::open_feed(options_.data, reading_, options_.kafka_config, runtime.pool())),
        publisher_(folder, options_, base_ ? &*base_ : nullptr, *feed_, runtime, observer) {}

  TrainResult run() {
    while (!feed_->ended() && !observer_.stop_token().stop_requested()) {
      take(feed_->poll());
      if (model_) publisher_.publish_if_due(*model_);
    }
    if (model_) {
      learn({}, /*last=*/true);
      publisher_.publish_last(*model_);
    }
    throw_if_stopped(observer_.stop_token());
    if (model_ && !model_->gate().cause().empty()) {
      throw Rejected(
          "{}. The rows since then were not published. To learn them anyway, add --force.",
          model_->gate().cause());
    }
    if (const std::optional<TrainResult> result = publisher_.result()) return *result;
    throw InputError("the input has no rows that could be learnt. Check it, and any notes above.");
  }

 private:
  input::Reading reading() {
    const InputOptions& input = options_.input;
    require_single_rows(!input.user.empty() || !input.item.empty() || !input.rank.empty());
    input::Reading reading = {input, observer_.stop_token(), [this](std::string_view sentence) {
                                throttle_.notice(sentence, sentence, /*seconds=*/3600);
                              }};
    if (!base_) return reading;
    const Schema& schema = reading.trained = base_->card.schema;
    require_single_rows(schema.events || schema.ranks());
    reading.options.no_header = input.no_header || schema.no_header;
    if (std::set<uint64_t> marks = base_->card.provenance.marks(); !marks.empty())
      reading.known = std::make_shared<const input::MarkSet>(std::move(marks));
    return reading;
  }

  void take(std::vector<Chunk> chunks) {
    // A model's columns are known beforehand, but for the mean of a new weight.
    if (base_ && !model_ && (!chunks.empty() || options_.input.weight.empty()))
      continue_base(chunks);
    if (model_) learn(chunks);
    if (first_rows_) take_first_rows(std::move(chunks));
    if (!first_rows_) limit_bad_rows();
  }

  void continue_base(const std::vector<Chunk>& sample) {
    Dataset data = dataset_of(sample);
    Schema schema = data.continue_schema(base_->card.schema);
    if (rows_in(sample) >= kRowsToInferSchema) schema = data.follow_columns(std::move(schema));
    if (const TrainResult& then = base_->card.result;
        then.live && then.rows < kRowsToInferSchema && base_->card.inputs.base.empty()) {
      observer_.notice(
          fmt::format("the model's columns were told from its first {}, and are now kept. If they "
                      "are wrong, give another --out",
                      counted(then.rows, "row")));
    }
    start(data, std::move(schema));
    base_.reset();  // its open files would keep their space
    first_rows_.reset();
  }

  // A few rows tell little of their columns, and the schema is for good. So a new model is
  // provisional: each time that the rows have grown fourfold it is made anew from them all, until
  // they are enough.
  void take_first_rows(std::vector<Chunk> chunks) {
    std::ranges::move(chunks, std::back_inserter(*first_rows_));
    const int64_t rows = rows_in(*first_rows_);
    // A new model would take broken rows for the usual ones.
    if (rows == 0 || base_ || (model_ && !model_->gate().is_healthy()) ||
        (rows < 4 * inferred_from_ && !(feed_->ended() && rows > inferred_from_) &&
         (model_ || rows == inferred_from_)))
      return;
    inferred_from_ = rows;
    Dataset data = dataset_of(*first_rows_);
    Schema schema;
    try {
      schema = data.infer_schema();
    } catch (const InputError& error) {
      if (rows >= kRowsToInferSchema || feed_->ended()) throw;
      return throttle_.notice(
          "schema", fmt::format("waiting for more rows, since so far {}", error.what()), 10);
    }
    require_single_rows(schema.ranks());
    publisher_.start_afresh();
    bad_rows_ = 0;
    start(data, std::move(schema));
    learn(*first_rows_);
    limit_bad_rows();
    if (first_rows_ && rows >= kRowsToSettleSchema) first_rows_.reset();
  }

  Dataset dataset_of(const std::vector<Chunk>& sample) {
    InputOptions input = options_.input;
    input.max_bad_rows = INT64_MAX;  // they are counted when they are learnt
    std::vector<Chunk> numbered = sample;
    for (int64_t index = 0; Chunk& chunk : numbered) chunk.index = index++;
    return {std::move(numbered), input, runtime_.allocator(), runtime_.pool(), reading_.notify};
  }

  void start(Dataset& data, Schema schema) {
    const BaseModel* base = base_ ? &*base_ : nullptr;
    Plan plan(options_, {.schema = std::move(schema), .given = given_, .live = true}, data, nullptr,
              base, observer_);
    // New IDs never stop coming.
    if (size_t& cap = plan.recipe.table.max_bytes; cap == 0 && !given_.has("max-table-memory"))
      cap = std::max(memory_level().total / 4,
                     base != nullptr ? 2 * base->card.result.kept.table_bytes : 0);
    const auto kinds = [](const Schema& own) {
      return own.columns | std::views::transform(&SchemaColumn::kind);
    };
    const bool is_news =
        !model_ || !std::ranges::equal(kinds(model_->schema()), kinds(plan.card.schema));
    model_.emplace(std::move(plan), base, reading_, options_.force, runtime_, observer_);
    if (is_news)
      observer_.training_starts({.schema = model_->schema(), .continues = base != nullptr});
  }

  void learn(std::span<const Chunk> chunks, bool last = false) {
    const LiveModel::Tally tally = model_->learn(chunks, last);
    publisher_.count(tally);
    if (tally.rejected > 0) first_rows_.reset();
    if (tally.bad == 0) return;
    bad_rows_ += tally.bad;
    last_fault_ = tally.first_fault;
    throttle_.notice("bad",
                     fmt::format("skipping {}. That makes {} since the start", tally.first_fault,
                                 counted(bad_rows_, "bad row")),
                     10);
  }

  // Not for a provisional schema that is behind its rows, to which sound ones may look bad.
  void limit_bad_rows() const {
    if (given_.has("max-bad-rows") && bad_rows_ > options_.input.max_bad_rows) {
      throw InputError("{}. There are more bad rows than the {} that --max-bad-rows allows",
                       last_fault_, format_count(options_.input.max_bad_rows));
    }
    if (bad_rows_ >= kMostBadRowsAtStart && !publisher_.has_learnt() && model_ &&
        model_->is_caught_up())
      throw InputError("{}. Every row so far is bad, so check the command", last_fault_);
  }

  const Settings& given_;
  std::optional<BaseModel> base_;  // until the model is made of it
  const Options options_;
  Runtime& runtime_;
  Observer& observer_;
  Throttle throttle_;
  const input::Reading reading_;
  const std::unique_ptr<input::Feed> feed_;
  LivePublisher publisher_;

  std::optional<LiveModel> model_;
  // All the rows, until the schema is settled.
  std::optional<std::vector<Chunk>> first_rows_{std::in_place};
  int64_t inferred_from_ = 0;  // rows
  int64_t bad_rows_ = 0;       // in this process
  std::string last_fault_;
};

}  // namespace

bool is_live(const Options& options) {
  return options.follow || options.publish_every || !options.kafka_config.empty() ||
         std::ranges::any_of(options.data, input::is_kafka_address);
}

TrainResult train_live(const Settings& settings, Observer& observer, Communicator& ranks) {
  refuse_what_cannot_be_live(settings, ranks);
  const Options options = settings.options();
  Runtime runtime(options);
  ModelWriter folder(options.out, runtime.pool());
  const TrainResult result = LiveRun(settings, folder, runtime, observer).run();
  runtime.close_trace();
  return result;
}

}  // namespace spate
