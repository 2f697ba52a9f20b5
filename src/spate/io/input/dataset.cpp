#include "spate/io/input/dataset.h"

#include <nlohmann/json.hpp>

#include <algorithm>
#include <ranges>
#include <tuple>

#include "spate/base/error.h"
#include "spate/base/random.h"
#include "spate/io/input/encode/graph_layout.h"
#include "spate/io/input/files/listing.h"
#include "spate/io/input/in_order.h"
#include "spate/io/input/infer/changed_columns.h"
#include "spate/io/input/infer/infer.h"
#include "spate/io/input/infer/label_values.h"
#include "spate/io/input/infer/profile.h"
#include "spate/io/input/join/joiner.h"
#include "spate/io/input/options.h"
#include "spate/io/input/read/column_filter.h"
#include "spate/io/input/read/corpus.h"
#include "spate/io/input/read/label_rate.h"
#include "spate/io/input/read/notices.h"
#include "spate/io/input/read/order.h"
#include "spate/io/input/read/splits.h"
#include "spate/io/input/read/window_reader.h"
#include "spate/io/input/read/window_size.h"

namespace spate {
namespace {

using namespace input;
using Purpose = Route::Purpose;

// All that decides how a reader encodes a chunk: which rows it is for, and with what.
using Encoding = std::tuple<std::string_view, Schema, TrainingOrder>;

constexpr SampleSize kLabelledSample = {48 * kChunkRows, 32 * kMiB};

InputOptions without_time_none(InputOptions options) {
  if (options.time == "none") options.time.clear();
  return options;
}

}  // namespace

struct Dataset::State {
  Notices notices;
  const bool timeless;
  const Reading plain;  // with no stored schema
  BadRows bad_rows;
  Services services;
  Communicator& ranks;
  Corpus corpus;
  std::shared_ptr<InputCache> cache;  // or null

  // What has been learnt of the rows. It is forgotten when some are left out.
  struct Learnt {
    std::vector<Classes> classes;                // of each label
    std::optional<std::vector<bool>> sorted_by;  // each target
    std::optional<TimeColumn> found_time;
    std::unique_ptr<Splits> splits;
    std::optional<std::pair<Schema, std::vector<Chunk>>> labelled_sample;
    std::vector<std::pair<Encoding, CacheShelf>> shelves;
  } learnt;

  State(const std::vector<std::string>& paths, const InputOptions& options,
        const std::stop_token& stop, Notify notify, Allocator& allocator, TaskPool& pool,
        Tracer* tracer, Communicator& communicator)
      : notices(std::move(notify)),
        timeless(options.time == "none"),
        plain{without_time_none(options), stop, std::bind_front(&Notices::say, &notices)},
        bad_rows(options.max_bad_rows, plain.notify),
        services{allocator, pool, bad_rows, stop, tracer},
        ranks(communicator),
        corpus(list_files(paths, options.frames, stop, plain.notify), plain, pool, ranks, tracer) {}

  std::vector<std::unique_ptr<Records>> parse(const std::vector<Chunk>& chunks) const {
    std::vector<std::unique_ptr<Records>> sample(chunks.size());
    parallel_for_in_order(services.pool, std::ssize(chunks),
                          [&](int64_t i) { sample[i] = chunks[i].parse(); });
    return sample;
  }

  // It is kept, since compressed input has to be read through to be sampled.
  const std::vector<Chunk>& labelled_sample(const Schema& schema) {
    if (!learnt.labelled_sample || learnt.labelled_sample->first != schema) {
      learnt.labelled_sample.emplace(
          schema, corpus.sample(&schema, wanted(encoder(schema)), kLabelledSample));
    }
    return learnt.labelled_sample->second;
  }

  // `surveyed` is as for Corpus::catalog().
  CountedRates counted_rates(Sample sample, const Schema& schema, const Schema* surveyed) {
    if (!corpus.can_reread()) return CountedRates(schema.targets.size());
    return count_rates({corpus.catalog(surveyed), services.pool, ranks}, sample, schema,
                       Labels(schema, plain.options), services.tracer);
  }

  void note_sorting(Sample sample, const Schema& schema) {
    const Labels labels(schema, plain.options);
    std::vector<bool> sorted;
    for (const Target& target : targets_as_named(schema, plain.options))
      sorted.push_back(is_sorted_by(outcomes_of(sample, target, labels, schema.decimal)));
    learnt.sorted_by = std::move(sorted);
  }

  int64_t training_window(const Schema& schema, const Encoder& coder, const TrainingOrder& order) {
    const int64_t usual = usual_window(coder, order.batch_size, order.leased);
    if (!order.shuffle || !corpus.can_reread()) return usual;
    const auto sorted_by = [&]() -> std::string {
      if (!learnt.sorted_by)
        note_sorting(parse(corpus.sample(&schema, wanted(encoder(without_features(schema))))),
                     schema);
      const std::vector<Target> targets = targets_as_named(schema, plain.options);
      for (size_t i = 0; i < targets.size(); ++i) {
        const bool counts = order.format > 1 || (i == 0 && !targets[i].is_regression());
        if (counts && learnt.sorted_by->at(i)) return sort_key_name(targets[i]);
      }
      return "";
    };
    return mixing_window(coder, order.batch_size, usual, *corpus.catalog(&schema),
                         order.format > 1 ? rarest_class_share(schema) : 1, sorted_by,
                         plain.notify);
  }

  // Null if there is nothing to clamp.
  std::shared_ptr<const Clamps> clamps(const Schema& schema, int format, double weight_unit) {
    const bool weighted =
        !plain.options.weight.empty() || schema.find(SchemaColumn::Kind::kWeight) != nullptr;
    if (format == 1 || (!weighted && schema.target_names(true).empty())) return nullptr;
    Encoder coder = encoder(without_features(schema));
    coder.divide_weights_by(weight_unit);
    std::vector<input::Block> sample;
    for (const Chunk& chunk : labelled_sample(schema))
      sample.push_back(coder.encode(*chunk.parse()));
    return std::make_shared<Clamps>(sample, targets_as_named(schema, plain.options), plain.notify);
  }

  TimeColumn time_column(const std::string& name, const Schema& schema) const {
    TimeColumn time(name, schema);
    if (!plain.options.date_order.empty()) time.date_order = plain.options.date_order;
    time.by_flag = !plain.options.time.empty();
    return time;
  }

  Splits& splits(const Schema& schema) {
    const auto& catalog = corpus.catalog(&schema);
    if (learnt.splits && learnt.splits->catalog() == catalog) return *learnt.splits;
    const std::string& flag = plain.options.time;
    learnt.splits = std::make_unique<Splits>(
        Scan{catalog, services.pool, ranks},
        flag.empty() ? learnt.found_time : time_column(flag, schema), services.tracer);
    return *learnt.splits;
  }

  // Null if no rows are held out.
  std::shared_ptr<const HoldOut> hold_out(const Schema& schema, const TrainingOrder& order) {
    if (!corpus.can_reread()) return nullptr;
    return splits(schema).hold_out(order, encoder(without_row_names(schema)));
  }

  // Readers that encode alike share one, as those of a worker's threads do.
  CacheShelf shelf(const Encoding& encoding) {
    if (!cache || !corpus.can_reread()) return {};
    corpus.catalog(&std::get<Schema>(encoding));  // whose numbers the chunks go by
    for (const auto& [known, found] : learnt.shelves) {
      if (known == encoding) return found;
    }
    return learnt.shelves.emplace_back(encoding, CacheShelf(cache)).second;
  }

  // Has a route give only the rows that are in a set or, unless `inside`, those that are not.
  void select(Route& route, const Schema& schema, const std::shared_ptr<const RowSet>& rows,
              bool inside) const {
    route.select = [=, time = time_column(plain.options.time, schema)](const Chunk& chunk,
                                                                       Records& records) {
      if (time.by_flag) time.times_of(records);  // for its bad rows
      return rows->select(chunk.index, records.rows, inside);
    };
    route.count = [=](const Chunk& chunk) {
      return inside ? rows->count(chunk.index) : chunk.rows - rows->count(chunk.index);
    };
  }

  // The chunks as a pass plans by them. Held-out rows are thinly spread, so a pass over those
  // counts them alone, or its windows would hardly fill a batch.
  std::vector<Entry> entries_of_pass(const Schema& schema, const TrainingOrder& order) {
    const auto all = corpus.catalog(&schema)->entries();
    std::vector<Entry> entries(all.begin(), all.end());
    if (!order.only_held_out) return entries;
    const auto split = hold_out(schema, order);
    ensure(split != nullptr, "this input has no rows to hold out");
    for (int64_t chunk = 0; Entry& entry : entries) entry.extent.rows = split->all.count(chunk++);
    return entries;
  }

  std::unique_ptr<Reader> validation_rows(const Schema& schema, const TrainingOrder& order,
                                          RowSet HoldOut::* side) {
    const auto split = hold_out(schema, order);
    ensure(split != nullptr, "this input has no rows to hold out");
    const std::shared_ptr<const RowSet> rows(split, &(*split.*side));
    Encoder coder = encoder(schema);
    Route route{.batch_size = order.batch_size, .clamps = clamps(schema, order.format, 1)};
    route.cache = shelf({side == &HoldOut::latest ? "latest" : "drawn", schema, order});
    route.chunks = own_stretch(
        corpus.catalog(&schema), wanted(coder), ordered_window(coder, order.batch_size), ranks,
        [&](int64_t chunk) { return rows->count(chunk) > 0; }, route.cache);
    select(route, schema, rows, true);
    return reader(std::move(route), std::move(coder));
  }

  Encoder encoder(const Schema& schema, bool labelled = true) const {
    return {schema, plain.options, labelled, services.allocator};
  }

  Joiner joiner() const { return {plain, services.allocator, services.pool}; }

  // The columns that a reader needs.
  ColumnFilter wanted(const Encoder& encoder, std::vector<std::string> names = {}) const {
    std::ranges::move(encoder.columns(), std::back_inserter(names));
    names.push_back(plain.options.time);
    return any_of_names(names);
  }

  ChunkStream to_score(const Schema& schema, const ColumnFilter& columns, int64_t window_rows) {
    Reading reading = corpus.reading_for(&schema);
    reading.scoring = true;
    return corpus.streamed(reading, columns, window_rows);
  }

  std::unique_ptr<Reader> reader(Route route, Encoder encoder) const {
    return std::make_unique<WindowReader>(std::move(route), std::move(encoder), services);
  }
};

Dataset::Dataset(const std::vector<std::string>& paths, const InputOptions& options,
                 Allocator& allocator, TaskPool& pool, const std::stop_token& stop, Notify notify,
                 Tracer* tracer, Communicator& ranks) {
  check_options(options);
  state_ = std::make_unique<State>(paths, options, stop, std::move(notify), allocator, pool, tracer,
                                   ranks);
}

Dataset::Dataset(Dataset&&) noexcept = default;
Dataset& Dataset::operator=(Dataset&&) noexcept = default;
Dataset::~Dataset() = default;

bool Dataset::can_reread() const { return state_->corpus.can_reread(); }

Schema Dataset::infer_schema(LabelNeed need) {
  State& s = *state_;
  const ColumnFilter ignored = any_of_names(s.plain.options.ignore);
  const Catalog* catalog = can_reread() ? s.corpus.catalog(nullptr).get() : nullptr;

  const Span span(s.services.tracer, "infer the schema");
  const std::vector<Chunk> chunks = s.corpus.sample(nullptr, std::not_fn(ignored));
  const auto sample = s.parse(chunks);
  for (size_t i = 0; i < chunks.size(); ++i) {
    const Faults& faults = sample[i]->faults;
    if (faults.count() > 0)
      s.bad_rows.add(chunks[i].index, faults, sample[i]->where(faults.first()));
  }
  const bool whole =
      catalog != nullptr ? chunks.size() == catalog->entries().size() : s.corpus.pipe_ended();
  Joiner joiner = s.joiner();
  const Inference inference = {sample,          whole,          need == LabelNeed::kRequired,
                               s.plain.options, s.plain.notify, joiner.files()};
  Schema schema = joiner.with_tables(input::infer_schema(inference, s.services.pool), sample);
  s.learnt.classes = apply_rates(s.counted_rates(sample, schema, nullptr), sample,
                                 Labels(schema, s.plain.options), schema.targets);
  s.corpus.note_inferred(schema);
  s.note_sorting(sample, schema);
  return schema;
}

Schema Dataset::continue_schema(const Schema& stored) {
  State& s = *state_;
  Schema schema = s.joiner().with_newer_tables(amend_schema(stored, s.plain.options));
  const SchemaColumn* weight = schema.find(SchemaColumn::Kind::kWeight);
  const SchemaColumn* before = stored.find(SchemaColumn::Kind::kWeight);
  if (weight != nullptr && (before == nullptr || before->name != weight->name)) {
    schema.mean_weight =
        mean_weight(s.parse(s.corpus.sample(&schema, any_of_names({weight->name}))), schema);
  }
  s.corpus.note_continued(schema);
  return schema;
}

Schema Dataset::follow_columns(Schema continued) {
  State& s = *state_;
  std::vector<std::string> names = s.encoder(without_features(continued)).columns();
  auto sample = s.parse(s.corpus.sample(&continued, any_of_names(names)));
  if (const std::vector<std::string> added = new_columns(sample, continued, s.plain.options);
      !added.empty()) {
    names.insert(names.end(), added.begin(), added.end());
    sample = s.parse(s.corpus.sample(&continued, any_of_names(names)));
  }
  return with_changed_columns(std::move(continued), sample, s.plain.options, s.plain.notify,
                              s.services.pool);
}

void Dataset::require_both_labels() {
  State& s = *state_;
  const std::optional<Schema>& schema = s.corpus.inferred();
  ensure(schema.has_value(), "the schema has not been inferred");
  if (!can_reread() && !s.corpus.pipe_ended()) return;
  const std::vector<std::string> names = schema->target_names(false);
  for (const auto& [label, classes] : std::views::zip(names, s.learnt.classes)) {
    if (classes.both()) continue;
    throw InputError(
        "no row has a {} label in column {}, so there is nothing to learn. Check the input, "
        "--label and --positive",
        classes.positive ? "negative" : "positive", quote(label));
  }
}

uint64_t Dataset::fingerprint() { return state_->corpus.fingerprint(); }

void Dataset::look_for(std::set<uint64_t> marks) { state_->corpus.look_for(std::move(marks)); }

std::optional<Contents> Dataset::contents() { return state_->corpus.contents(); }

const RowSketch& Dataset::sketch() { return state_->corpus.sketch(); }

Contents Dataset::known() { return state_->corpus.known(); }

void Dataset::leave_out_known() {
  if (!state_->corpus.leave_out_known()) return;
  state_->learnt = {};
  state_->bad_rows.forget();
}

std::optional<RowTime> Dataset::find_time(const Schema& schema, const std::string& usual) {
  State& s = *state_;
  if (s.timeless) return std::nullopt;
  if (!s.plain.options.time.empty()) return RowTime{s.plain.options.time};
  std::vector<Chunk> start;
  if (can_reread()) {
    start.push_back(*ChunkCursor(s.corpus.catalog(&schema)->read({{0}}, every_column)).next());
  } else {
    start = s.corpus.sample(&schema, every_column);
  }
  const auto first = start.front().parse();
  return find_time_column(*first, schema, usual).transform([&](const TimeColumn& time) {
    return RowTime{time.name, start.size() > 1 && time.advances(*first, *start.back().parse())};
  });
}

bool Dataset::hold_out_by(const Schema& schema, const RowTime& time) {
  State& s = *state_;
  if (!can_reread()) return false;
  if (!s.plain.options.time.empty()) return s.splits(schema).latest() != nullptr;
  const TimeColumn column = s.time_column(time.column, schema);
  if (!s.splits(schema).try_time(column)) return false;
  s.learnt.found_time = column;
  return true;
}

bool Dataset::ends_in_order(const Schema& schema) { return state_->splits(schema).ends_in_order(); }

double Dataset::held_out_share(const Schema& schema) {
  return can_reread() ? state_->splits(schema).share() : 0;
}

bool Dataset::has_copies(const Schema& schema) {
  State& s = *state_;
  const Span span(s.services.tracer, "look for copies");
  return can_reread() && input::has_copies({s.corpus.catalog(&schema), s.services.pool, s.ranks},
                                           s.encoder(without_row_names(schema)));
}

void Dataset::use_cache(std::shared_ptr<InputCache> cache) { state_->cache = std::move(cache); }

std::unique_ptr<Reader> Dataset::training_rows(const Schema& schema, const TrainingOrder& order) {
  State& s = *state_;
  Encoder encoder = s.encoder(schema);
  encoder.divide_weights_by(order.weight_unit);
  encoder.hide_optional_columns();
  Route route{.purpose = order.with_uses ? Purpose::kTrain : Purpose::kTrainInSlices,
              .batch_size = order.batch_size,
              .clamps = s.clamps(schema, order.format, order.weight_unit),
              .inspect = notice_changed_columns(schema, s.plain)};
  if (order.shuffle) route.shuffle_seed = order.seed;
  const int64_t window_rows = s.training_window(schema, encoder, order);
  if (!can_reread()) {
    const auto start = s.parse(s.corpus.sample(&schema, every_column));
    if (!s.corpus.pipe_ended()) notice_sorted_pipe(start, schema, s.plain);
    route.chunks = s.corpus.in_order(&schema, s.wanted(encoder), window_rows);
    return s.reader(std::move(route), std::move(encoder));
  }

  const auto plan = [=, entries = s.entries_of_pass(schema, order),
                     rank = s.ranks.rank()](int64_t pass) {
    const auto seed = order.shuffle ? std::optional(hash_of(order.seed, pass)) : std::nullopt;
    return plan_pass(entries, window_rows, seed, rank, pass % 2 == 1 ? order.trial_rows : 0);
  };
  if (!order.only_held_out) route.cache = s.shelf({"training", schema, order});
  const auto chunk_stream = order.leased ? window_by_window : to_end_of_pass;
  route.chunks = chunk_stream(s.corpus.catalog(&schema), s.wanted(encoder), plan, route.cache);
  if (const auto held =
          order.hold_out || order.only_held_out ? s.hold_out(schema, order) : nullptr) {
    s.select(route, schema, {held, &held->all}, order.only_held_out);
    if (order.only_held_out && held->latest.size() > 0) route.latest = {held, &held->latest};
  }
  return s.reader(std::move(route), std::move(encoder));
}

int64_t Dataset::windows(const Schema& schema, const TrainingOrder& order) {
  State& s = *state_;
  int64_t rows = 0;
  for (const Entry& entry : s.entries_of_pass(schema, order)) rows += entry.extent.rows;
  return divide_up(rows, s.training_window(schema, s.encoder(schema), order));
}

std::unique_ptr<Reader> Dataset::held_out_rows(const Schema& schema, const TrainingOrder& order) {
  const bool by_time = can_reread() && state_->splits(schema).latest() != nullptr;
  return state_->validation_rows(schema, order, by_time ? &HoldOut::latest : &HoldOut::drawn);
}

std::unique_ptr<Reader> Dataset::same_period_rows(const Schema& schema,
                                                  const TrainingOrder& order) {
  return state_->validation_rows(schema, order, &HoldOut::drawn);
}

std::unique_ptr<Reader> Dataset::labelled_rows(const Schema& schema, int64_t batch_size,
                                               const std::vector<std::string>& keep) {
  State& s = *state_;
  Encoder encoder = s.encoder(schema);
  Route route{.batch_size = batch_size, .inspect = notice_missing_weight(schema, s.plain)};
  route.keep = keep;
  route.known = schema.names();
  if (keep.empty()) route.cache = s.shelf({"labelled", schema, {}});
  const ColumnFilter columns = s.wanted(encoder, keep);
  const int64_t window_rows = ordered_window(encoder, batch_size);
  if (s.ranks.rank().count == 1) {
    route.chunks = s.corpus.in_order(&schema, columns, window_rows, route.cache);
  } else {
    route.chunks = own_stretch(
        s.corpus.catalog(&schema), columns, window_rows, s.ranks,
        [](int64_t /*chunk*/) { return true; }, route.cache);
  }
  return s.reader(std::move(route), std::move(encoder));
}

std::unique_ptr<Reader> Dataset::rows_to_score(const Schema& schema, int64_t batch_size,
                                               const std::vector<std::string>& keep) {
  State& s = *state_;
  Encoder encoder = s.encoder(schema, /*labelled=*/false);
  Route route{
      .purpose = Purpose::kScore, .batch_size = batch_size, .keep = keep, .known = schema.names()};
  route.chunks = s.to_score(schema, s.wanted(encoder, keep), ordered_window(encoder, batch_size));
  return s.reader(std::move(route), std::move(encoder));
}

std::unique_ptr<Reader> Dataset::sample_rows(const Schema& schema, int64_t batch_size) {
  State& s = *state_;
  Encoder encoder = s.encoder(schema);
  Route route{.batch_size = batch_size, .inspect = notice_missing_weight(schema, s.plain)};
  route.chunks = [chunks = s.labelled_sample(schema), rows = ordered_window(encoder, batch_size)](
                     int64_t /*pass*/, int64_t window) {
    return in_windows(each_of(chunks), rows, window);
  };
  return s.reader(std::move(route), std::move(encoder));
}

std::map<std::string, double> Dataset::missing_shares(const Schema& schema) {
  return input::missing_shares(state_->parse(state_->labelled_sample(schema)), schema);
}

CountedRates Dataset::counted_rates(const Schema& schema) {
  State& s = *state_;
  return s.counted_rates(s.parse(s.labelled_sample(schema)), schema, &schema);
}

GraphInputs Dataset::graph_inputs(const Schema& schema) {
  State& s = *state_;
  const Encoder encoder = s.encoder(schema, /*labelled=*/false);
  const GraphLayout layout(schema);
  const ChunkStream chunk_stream = s.to_score(schema, s.wanted(encoder), kChunkRows);
  GraphInputs inputs;
  for (Chunk&& chunk : chunk_stream(0, 0)) {
    throw_if_stopped(s.plain.stop);
    inputs = layout.inputs_of(encoder.encode_all(*chunk.parse(), Encoder::Form::kRaw),
                              std::move(inputs));
  }
  return inputs;
}

std::optional<int64_t> Dataset::rows() const { return state_->corpus.rows(); }

int64_t Dataset::bad_rows() const { return state_->bad_rows.count(); }

nlohmann::json Dataset::share_findings() {
  return input::share_findings(state_->bad_rows, state_->notices, state_->ranks);
}

void Dataset::recall_bad_rows(const nlohmann::json& shared) { state_->bad_rows.merge(shared); }

}  // namespace spate
