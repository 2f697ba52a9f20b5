#include "spate/io/input/dataset.h"

#include <nlohmann/json.hpp>

#include <ranges>

#include "spate/io/input/dataset_state.h"
#include "spate/io/input/infer/changed_columns.h"
#include "spate/io/input/infer/infer.h"
#include "spate/io/input/infer/profile.h"

namespace spate {

using namespace input;

Dataset::Dataset(const std::vector<std::string>& paths, const InputOptions& options,
                 Allocator& allocator, TaskPool& pool, const std::stop_token& stop, Notify notify,
                 Tracer* tracer, Communicator& ranks) {
  check_options(options);
  state_ = std::make_unique<State>(paths, options, stop, std::move(notify), allocator, pool, tracer,
                                   ranks);
}

Dataset::Dataset(std::vector<Chunk> first, const InputOptions& options, Allocator& allocator,
                 TaskPool& pool, Notify notify)
    : Dataset({"-"}, options, allocator, pool, {}, std::move(notify)) {
  state_->corpus.begin_with(std::move(first));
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
  if (continued.events) {
    notice_changed_columns(
        continued, s.plain)(*s.corpus.sample(&continued, every_column).front().parse()->header);
    return continued;
  }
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

std::map<std::string, double> Dataset::missing_shares(const Schema& schema) {
  return input::missing_shares(state_->parse(state_->labelled_sample(schema)), schema);
}

CountedRates Dataset::counted_rates(const Schema& schema) {
  State& s = *state_;
  return s.counted_rates(s.parse(s.labelled_sample(schema)), schema, &schema);
}

std::optional<int64_t> Dataset::rows() const { return state_->corpus.rows(); }

int64_t Dataset::bad_rows() const { return state_->bad_rows.count(); }

nlohmann::json Dataset::share_findings() {
  return input::share_findings(state_->bad_rows, state_->notices, state_->ranks);
}

void Dataset::recall_bad_rows(const nlohmann::json& shared) { state_->bad_rows.merge(shared); }

}  // namespace spate
