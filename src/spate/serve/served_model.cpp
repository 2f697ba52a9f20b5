#include "spate/serve/served_model.h"

#include <algorithm>
#include <numeric>
#include <set>

#include "spate/assess/features.h"
#include "spate/base/error.h"
#include "spate/base/object_pool.h"
#include "spate/base/text.h"
#include "spate/base/units.h"
#include "spate/io/input/encode/graph_layout.h"
#include "spate/io/input/encode/keys.h"
#include "spate/io/input/events/event_schema.h"
#include "spate/io/input/groups/row_scan.h"
#include "spate/io/input/id_records.h"
#include "spate/io/input/text/spelling.h"
#include "spate/io/input/text/words.h"
#include "spate/kernels/cpu/cpu_backend.h"
#include "spate/serve/workspace.h"

namespace spate::serving {
namespace {

// A call's rows go through the network in slices, so that threads can share them. Long ones repeat
// more of their keys.
int64_t slice_rows(int64_t rows, int64_t threads) {
  constexpr int64_t kShortest = 128;
  constexpr int64_t kLongest = 512;
  return std::clamp(divide_up(rows, threads), kShortest, kLongest);
}

const SchemaColumn& column_of_ids(const Schema& schema, std::string_view column) {
  std::vector<std::string> names;
  for (const Feature& feature : features_of(schema)) {
    if (feature.has_ids) names.push_back(feature.name);
  }
  const SchemaColumn* found = schema.find(column);
  if (found != nullptr && std::ranges::contains(names, found->name)) return *found;
  throw InputError("the model has no column of IDs named {}. It has {}.{}", quote(column),
                   names.empty() ? "none" : input::quote_some(names), suggest(column, names));
}

std::vector<uint64_t> keys_of(const Schema& schema, const SchemaColumn& column,
                              std::span<const std::string_view> ids) {
  const uint64_t seed = input::space_seed(schema.spaces(column).back().name);
  const Spelling spelling = column.spelling;
  std::string scratch;
  std::vector<uint64_t> keys(ids.size());
  std::ranges::transform(ids, keys.begin(), [&](std::string_view id) {
    if (column.is_text())
      return input::key_of(input::fold_text(input::trim(id)).value_or(""), seed);
    if (column.kind == SchemaColumn::Kind::kId)
      return input::key_of(input::spell_id(id, spelling, scratch), seed);
    id = input::trim(id);
    const input::Number number =
        input::parse_feature(id, input::DecimalMark::kLikelyPoint, spelling);
    if (number.state > input::Number::State::kMissing) {
      throw InputError("column {} holds integers, and {} is not one.", quote(column.name),
                       quote(id));
    }
    return input::exact_key(id, number, seed);
  });
  return keys;
}

}  // namespace

Engine::Engine(int threads) : pool(threads), backend(open_cpu()) {}

struct ServedModel::Shared {
  Shared(Engine& given, const ModelReader& saved, const std::string& path, const Shared* earlier)
      : engine(given),
        folder(path),
        card(ModelCard::of(saved, path)),
        model(card.recipe(), saved.dense(allocator), context.compute(), engine.pool),
        encoder(schema.events ? input::part_of(schema, input::EventPart::kContext) : schema, {},
                /*labelled=*/false, allocator),
        shape(schema.events ? input::event_row_shape(schema) : encoder.shape()) {
    std::vector<std::string> names = encoder.columns();
    if (schema.events) names.insert(names.begin(), schema.events->item);
    header = request_header(names, schema);
    if (earlier != nullptr && earlier->shape == shape) {
      workspaces = earlier->workspaces;
      return;
    }
    workspaces =
        std::make_shared<ObjectPool<Workspace>>([&backend = *engine.backend, rows = shape] {
          return std::make_unique<Workspace>(backend, rows);
        });
  }

  Engine& engine;
  const std::string folder;
  const ModelCard card;
  const Schema& schema = card.schema;
  Allocator allocator;
  DeviceContext context{*engine.backend, "compute", allocator, engine.pool};
  LoadedModel model;
  const input::Encoder encoder;  // of a recommender's events, all but the item
  const input::RowShape shape;
  std::shared_ptr<const input::Header> header;
  std::shared_ptr<ObjectPool<Workspace>> workspaces;
};

ServedModel::ServedModel(Engine& engine, const ModelReader& saved, const std::string& folder,
                         const ServedModel* earlier, const std::stop_token& stop)
    : shared_(std::make_shared<Shared>(engine, saved, folder,
                                       earlier != nullptr ? earlier->shared_.get() : nullptr)),
      card_(ModelCard::described_by(saved, folder)),
      written_(saved.written()) {
  shared_->model.load_rows(saved, stop);
  if (!schema().events) return;
  const auto towers = [this, stop](Reader& batches, Retriever::OnOutputs on_outputs) {
    batches.start({});
    while (const std::optional<Batch> batch = batches.next()) {
      if (!popular_) throw_if_stopped(stop);  // it is still being loaded
      shared_->workspaces->use([&](Workspace& workspace) {
        forward(*batch, workspace, ByKey::kIfItPays, kIgnore,
                [&](std::span<const float> outputs) { on_outputs(*batch, outputs); });
      });
    }
  };
  retriever_
      .emplace(schema(), latest().recipe().architecture, towers, shared_->allocator, engine.pool)
      .index_items();
  popular_.emplace(schema().events->catalogue->takers());
}

// A layer that the writer has merged can be far larger than the others. The pool keeps its memory
// for later updates, so a server holds as much as the largest has taken, until it loads a whole
// model.
ServedModel::ServedModel(const ServedModel& earlier, const ModelReader& saved, size_t first_layer,
                         const std::stop_token& stop)
    : shared_(earlier.shared_),
      card_(ModelCard::described_by(saved, shared_->folder)),
      written_(saved.written()),
      changes_(std::make_unique<LoadedModel>(card_.recipe(), saved.dense(shared_->allocator),
                                             shared_->context.compute(), shared_->engine.pool)),
      settled_(false) {
  ensure(earlier.settled_, "an update follows one that has not been settled");
  changes_->load_changes(saved, first_layer, stop);
}

ServedModel::~ServedModel() = default;

void ServedModel::settle() {
  if (settled_) return;
  shared_->model.apply_changes(*changes_);
  settled_ = true;
}

const Schema& ServedModel::schema() const { return shared_->schema; }
const std::shared_ptr<const input::Header>& ServedModel::header() const { return shared_->header; }
LoadedModel& ServedModel::latest() const { return changes_ ? *changes_ : shared_->model; }
int64_t ServedModel::dim() const { return latest().network().row_layout().dim; }

ColumnRecords ServedModel::records(std::span<const Column> columns,
                                   std::optional<int64_t> rows) const {
  return {columns, schema(), shared_->header, rows};
}

// Whether it is settled is asked first, since the shared rows may be changing until then.
void ServedModel::look_up(std::span<const uint64_t> keys, std::span<float> rows) const {
  const bool settled = settled_;
  shared_->model.table().look_up(keys, rows);
  if (!settled) changes_->table().overlay(keys, rows);
}

void ServedModel::forward(const Batch& batch, Workspace& workspace, ByKey by_key, Inspect inspect,
                          FunctionRef<void(std::span<const float>)> take) const {
  const Compute compute = workspace.compute();
  Network& network = latest().network();
  const Tensor rows = compute.empty({batch.keys.keys.size(), network.row_layout().width()});
  look_up(batch.keys.keys.host<uint64_t>(), rows.host<float>());
  inspect(batch, rows.host<float>());

  BatchSlice all = workspace.slicer().cut(batch, rows, 0, batch.rows, /*for_training=*/false);
  if (by_key == ByKey::kNever) all.disable_by_key();
  Scope scope;
  Tape tape(compute, scope, network.weights(), Precision::kFp32);
  const std::span<const float> outputs =
      network.forward(tape.constant(all.rows), all.batch).values();
  require_finite_scores(outputs);
  take(outputs);
}

void ServedModel::require_scorer() const {
  if (is_recommender())
    throw InputError(
        "the model is a recommender, which gives lists and no scores for rows. Ask it to "
        "recommend.");
}

void ServedModel::require_recommender() const {
  if (!is_recommender())
    throw InputError("the model is no recommender: it scores rows. Ask it for scores.");
}

input::Block ServedModel::encode(const input::Records& rows) const {
  require_scorer();
  return shared_->encoder.encode_all(rows, input::Encoder::Form::kReady);
}

void ServedModel::to_scores(std::span<const float> outputs, std::span<float> scores) const {
  const std::vector<Target>& targets = schema().targets;
  for (size_t i = 0; i < outputs.size(); ++i)
    scores[i] = targets[i % targets.size()].score(outputs[i] + latest().recipe().logit_offset);
}

std::vector<float> ServedModel::score(const input::Block& rows, Inspect inspect) const {
  const int64_t count = std::ssize(rows.rows);
  if (count == 1) return score_together({&rows, 1}, inspect);
  const size_t targets = schema().targets.size();
  std::vector<float> scores(count * targets);
  TaskPool& pool = shared_->engine.pool;
  pool.parallel_slices(count, slice_rows(count, pool.threads()), [&](int64_t begin, int64_t end) {
    std::vector<input::RowPlace> places(end - begin);
    for (auto row = static_cast<int32_t>(begin); auto& place : places) place = {0, row++};
    shared_->workspaces->use([&](Workspace& workspace) {
      forward(workspace.collator().collate({&rows, 1}, places), workspace, ByKey::kIfItPays,
              inspect, [&](std::span<const float> outputs) {
                to_scores(outputs, std::span(scores).subspan(begin * targets));
              });
    });
  });
  return scores;
}

// Products by key, and those that skip zeros in a longer batch, would make a row's rounding
// depend on the others.
std::vector<float> ServedModel::score_together(std::span<const input::Block> rows,
                                               Inspect inspect) const {
  std::vector<float> scores(rows.size() * schema().targets.size());
  std::vector<input::RowPlace> places(rows.size());
  for (int32_t block = 0; auto& place : places) place = {block++, 0};
  shared_->workspaces->use([&](Workspace& workspace) {
    forward(workspace.collator().collate(rows, places), workspace, ByKey::kNever, inspect,
            [&](std::span<const float> outputs) { to_scores(outputs, scores); });
  });
  return scores;
}

Recommendations ServedModel::recommend(input::Records& events, int64_t top, bool repeat) const {
  constexpr int64_t kLongestList = 10'000;
  require_recommender();
  if (top < 1 || top > kLongestList)
    throw InputError("top must be from 1 to {}, not {}.", format_count(kLongestList), top);
  const input::Catalogue& catalogue = *schema().events->catalogue;
  const input::SingleIds items(events, input::item_column(schema()), "for the item");
  const input::Block contexts = shared_->encoder.encode_all(events, input::Encoder::Form::kReady);

  Recommendations found;
  std::vector<input::Packer> packed(events.rows);
  input::UserHistory user;
  std::set<int32_t> taken;
  for (int64_t row = 0; row < events.rows; ++row) {
    if (items.is_missing(row)) continue;
    const int32_t item = catalogue.find(items.key(row));
    ++(item == input::Catalogue::kUnknown ? found.unknown_events : found.known_events);
    // Events that have no order count each item once.
    if (schema().events->time.empty() && !taken.insert(item).second) continue;
    input::pack_features(contexts, row, shared_->encoder.shape(), packed[row]);
    user.events.push_back({.item = item, .context = packed[row].bytes()});
  }
  const std::vector<ItemList> lists = retriever_->lists({&user, 1}, *popular_, top, repeat);
  for (const auto& [item, score] : lists.front()) {
    found.items.push_back(catalogue[item].id);
    found.scores.push_back(score);
  }
  return found;
}

std::vector<std::string> ServedModel::describe_drift(
    std::span<const std::unique_ptr<input::Records>> chunks) const {
  ensure(settled_, "an update has to be settled before its table is asked");
  std::vector<input::Block> blocks;
  std::vector<input::RowPlace> places;
  for (const auto& chunk : chunks) {
    // A sample, about as large as one chunk.
    std::vector<int32_t> rows;
    for (int32_t row = 0; row < chunk->rows; row += static_cast<int32_t>(chunks.size())) {
      places.push_back({static_cast<int32_t>(blocks.size()), static_cast<int32_t>(rows.size())});
      rows.push_back(row);
    }
    blocks.push_back(shared_->encoder.encode(*chunk, std::move(rows)));
  }
  if (std::ssize(places) < kFewestRowsForDrift) return {};
  Profile found;
  shared_->workspaces->use([&](Workspace& workspace) {
    found =
        Profile::of(workspace.collator().collate(blocks, places), schema(), shared_->model.table());
  });
  return spate::describe_drift(schema(), card_.norms(), found);
}

GraphInputs ServedModel::graph_inputs(const input::Records& rows) const {
  require_scorer();
  return input::GraphLayout(schema()).inputs_of(
      shared_->encoder.encode_all(rows, input::Encoder::Form::kRaw));
}

std::vector<float> ServedModel::embeddings(std::string_view column,
                                           std::span<const std::string_view> ids) const {
  if (is_recommender())
    throw InputError(
        "the model is a recommender, whose vectors come from its towers. Export them.");
  if (dim() == 0) throw InputError("the model has no vectors. Train one that is not lr.");
  const int64_t width = shared_->model.table().width();
  std::vector<float> rows(ids.size() * width);
  look_up(keys_of(schema(), column_of_ids(schema(), column), ids), rows);
  std::vector<float> vectors(ids.size() * dim());
  for (size_t i = 0; i < ids.size(); ++i) std::copy_n(&rows[i * width], dim(), &vectors[i * dim()]);
  return vectors;
}

}  // namespace spate::serving
