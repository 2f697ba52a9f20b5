// What a Dataset holds, for the two files that have its methods.

#pragma once

#include <algorithm>
#include <tuple>

#include "spate/base/error.h"
#include "spate/io/input/dataset.h"
#include "spate/io/input/files/listing.h"
#include "spate/io/input/groups/ranked_groups.h"
#include "spate/io/input/in_order.h"
#include "spate/io/input/infer/label_values.h"
#include "spate/io/input/join/joiner.h"
#include "spate/io/input/read/column_filter.h"
#include "spate/io/input/read/corpus.h"
#include "spate/io/input/read/label_rate.h"
#include "spate/io/input/read/notices.h"
#include "spate/io/input/read/splits.h"
#include "spate/io/input/read/window_reader.h"
#include "spate/io/input/read/window_size.h"

namespace spate {
namespace input {

// All that decides how a reader encodes a chunk: which rows it is for, and with what.
using Encoding = std::tuple<std::string_view, Schema, TrainingOrder>;

inline constexpr SampleSize kLabelledSample = {48 * kChunkRows, 32 * kMiB};

inline InputOptions without_time_none(InputOptions options) {
  if (options.time == "none") options.time.clear();
  return options;
}

struct DatasetState {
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
    std::optional<std::pair<Encoding, std::shared_ptr<const RecordFile>>> groups;
  } learnt;

  DatasetState(const std::vector<std::string>& paths, const InputOptions& options,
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
    std::vector<Block> sample;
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
    if (schema.ranks()) {
      return ranked_rows(schema, order,
                         {side == &HoldOut::latest ? kLatestSide : kDrawnSide, order.batch_size});
    }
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

  RowScan scan(const Schema& schema) {
    return {[this, schema](const std::vector<std::string>& columns) {
              return corpus.in_order(&schema, any_of_names(columns), RowScan::kRowsAtOnce)(0, 0);
            },
            plain, services};
  }

  // The readers of a run share one gathering of the groups.
  std::unique_ptr<Reader> ranked_rows(const Schema& schema, const TrainingOrder& order,
                                      GroupChoice choice) {
    Encoder coder = encoder(schema);
    coder.divide_weights_by(order.weight_unit);
    const TrainingOrder split = {.seed = order.seed,
                                 .hold_out = order.hold_out || order.only_held_out,
                                 .weight_unit = order.weight_unit,
                                 .same_period = order.same_period};
    if (const Encoding encoding = {"groups", schema, split};
        !learnt.groups || learnt.groups->first != encoding) {
      const bool trains = choice.need != Collator::Need::kKeys;
      if (trains) coder.hide_optional_columns();
      const auto limits = trains ? clamps(schema, order.format, order.weight_unit) : nullptr;
      const auto held = split.hold_out ? hold_out(schema, order) : nullptr;
      learnt.groups.emplace(encoding,
                            gather_groups(scan(schema), schema, coder, limits.get(), held.get()));
    }
    choice.rank = ranks.rank();
    return std::make_unique<GroupReader>(learnt.groups->second,
                                         ranked_batcher(coder.shape(), choice, services.allocator),
                                         order.seed, choice.shuffle, services.stop);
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

}  // namespace input

struct Dataset::State : input::DatasetState {
  using DatasetState::DatasetState;
};

}  // namespace spate
