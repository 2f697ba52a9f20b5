// The methods of a Dataset that read its rows.

#include "spate/base/random.h"
#include "spate/io/input/dataset_state.h"
#include "spate/io/input/encode/graph_layout.h"
#include "spate/io/input/events/event_schema.h"
#include "spate/io/input/read/order.h"

namespace spate {

using namespace input;

void Dataset::use_cache(std::shared_ptr<InputCache> cache) { state_->cache = std::move(cache); }

std::unique_ptr<Reader> Dataset::training_rows(const Schema& schema, const TrainingOrder& order) {
  State& s = *state_;
  ensure(!schema.events, "a recommender's rows are read as an EventLog");
  if (schema.ranks()) {
    const unsigned sides = order.only_held_out ? kLatestSide | kDrawnSide : unsigned{kTrainedSide};
    return s.ranked_rows(
        schema, order,
        {sides, order.batch_size, order.shuffle, Collator::need_to_train(order.with_uses)});
  }
  Encoder encoder = s.encoder(schema);
  encoder.divide_weights_by(order.weight_unit);
  encoder.hide_optional_columns();
  Route route{.need = Collator::need_to_train(order.with_uses),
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
  if (schema.ranks() && keep.empty()) return s.ranked_rows(schema, {}, {.batch_size = batch_size});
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
  Route route{.scoring = true, .batch_size = batch_size, .keep = keep, .known = schema.names()};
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

GraphInputs Dataset::graph_inputs(const Schema& schema) {
  State& s = *state_;
  const Schema read = schema.events ? user_tower_schema(schema) : schema;
  const Encoder encoder = s.encoder(read, /*labelled=*/false);
  const GraphLayout layout(read);
  const ChunkStream chunk_stream = s.to_score(schema, s.wanted(encoder), kChunkRows);
  GraphInputs inputs;
  for (Chunk&& chunk : chunk_stream(0, 0)) {
    throw_if_stopped(s.plain.stop);
    inputs = layout.inputs_of(encoder.encode_all(*chunk.parse(), Encoder::Form::kRaw),
                              std::move(inputs));
  }
  return inputs;
}

RowScan Dataset::scan(const Schema& schema) { return state_->scan(schema); }

}  // namespace spate
