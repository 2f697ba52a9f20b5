#include "spate/io/input/events/event_sorter.h"

#include <algorithm>
#include <bit>
#include <deque>
#include <limits>
#include <set>

#include "spate/base/random.h"
#include "spate/io/input/encode/lists.h"
#include "spate/io/input/events/event_schema.h"
#include "spate/io/input/groups/packed_row.h"
#include "spate/io/input/groups/row_scan.h"
#include "spate/io/input/read/time_split.h"

namespace spate::input {
namespace {

constexpr double kLaterTime = std::numeric_limits<double>::infinity();
constexpr double kNoEventTime = std::numeric_limits<double>::lowest();

// What a row starts with on its way through the sort. A run of its user's ID follows, and then its
// context.
struct SortedEvent {
  uint64_t item = 0;
  uint64_t row = 0;
  float weight = 1;
  uint32_t has_item = 1;
};

// A row as a task hands it over, before a run of what follows its SortedEvent and one that
// describes its item.
struct ParsedEvent {
  uint64_t user = 0;
  double time = 0;
  SortedEvent event;
  uint64_t has_user = 1;
};

// Thread-safe.
class EventParser {
 public:
  EventParser(Schema schema, const InputOptions& options, EventSorter::Use use, bool later,
              Allocator& allocator)
      : schema_(std::move(schema)), keeps_ids_(use == EventSorter::Use::kListing) {
    if (later) return;
    apply_list_flags(options.list, schema_);
    if (!options.date_order.empty()) schema_.date_order = options.date_order;
    const bool trains = use == EventSorter::Use::kTraining;
    context_.emplace(part_of(schema_, EventPart::kContext), InputOptions(), trains, allocator);
    context_->divide_weights_by(schema_.mean_weight);
    if (trains) item_.emplace(part_of(schema_, EventPart::kItem), InputOptions(), false, allocator);
    if (schema_.events->time.empty()) return;
    time_.emplace(schema_.events->time, schema_).by_flag = true;
  }

  std::vector<std::string> columns() const {
    std::vector<std::string> names = {user_column(schema_).name, schema_.events->item};
    if (time_) names.push_back(time_->name);
    for (const std::optional<Encoder>* encoder : {&context_, &item_}) {
      if (*encoder) std::ranges::move((*encoder)->columns(), std::back_inserter(names));
    }
    return names;
  }

  Packer parse(Records& records) const {
    constexpr float kHeaviest = 100;  // times the mean, so that no one event is most of a step
    const SingleIds users(records, user_column(schema_), "for --user");
    const SingleIds items(records, item_column(schema_), "for --item");
    const std::vector<double> times =
        time_ ? time_->times_of(records) : std::vector<double>(records.rows);
    const auto encode = [&](const std::optional<Encoder>& encoder) {
      if (!encoder) return Block();
      Block block = encoder->encode(records);
      records.faults = block.faults;
      return block;
    };
    const Block context = encode(context_);
    const Block item = encode(item_);

    Packer all, part;
    for (int64_t row = 0; row < records.rows; ++row) {
      if (records.faults.has(row)) continue;
      const float weight = context.weights.empty() ? 1 : std::min(context.weights[row], kHeaviest);
      all.put(ParsedEvent{users.key(row),
                          times[row],
                          {items.key(row), 0, weight, !items.is_missing(row)},
                          !users.is_missing(row)});
      part.clear().put_run(keeps_ids_ ? users.text(row) : std::string_view());
      if (context_) pack_features(context, row, context_->shape(), part);
      all.put_run(part.bytes());
      part.clear();
      if (item_) pack_features(item, row, item_->shape(), part.put_run(items.text(row)));
      all.put_run(part.bytes());
    }
    return all;
  }

 private:
  Schema schema_;
  bool keeps_ids_;
  std::optional<Encoder> context_, item_;
  std::optional<TimeColumn> time_;
};

// The events of one user as they come out of the sort.
class HistoryBuilder {
 public:
  HistoryBuilder(const Catalogue& catalogue, bool ordered, EventCounts& counts)
      : catalogue_(catalogue), ordered_(ordered), counts_(counts) {}

  bool is_of(uint64_t user) const { return first_row_ && user_ == user; }

  void add(const SortKey& key, Unpacker record) {
    const auto event = record.get<SortedEvent>();
    const std::string_view id = text_in(record.get_run());
    if (!first_row_ || event.row < *first_row_) {
      first_row_ = event.row;
      user_ = key.group;
      id_ = id;
    }
    if (event.has_item == 0) return;
    if (key.time == kLaterTime) {
      later_.insert(event.item);
      return;
    }
    latest_ = key.time;
    counts_.latest = std::max(counts_.latest, latest_);
    counts_.untimed += latest_ == kNoEventTime ? 1 : 0;
    const int32_t item = catalogue_.find(event.item);
    if (item == Catalogue::kUnknown) ++counts_.unknown;
    if (!ordered_ && !kept_.empty() && kept_.back().key == event.item) {
      kept_.back().weight = std::max(kept_.back().weight, event.weight);
      return;
    }
    kept_.push_back({event.item, item, event.weight, {record.rest().begin(), record.rest().end()}});
    if (std::ssize(kept_) <= kMaxUserEvents) return;
    older_.insert(kept_.front().item);
    kept_.pop_front();
  }

  void finish(FunctionRef<void(UserHistory&)> visit) {
    if (!first_row_) return;
    UserHistory history = {user_, *first_row_, latest_, id_, {}, {older_.begin(), older_.end()}};
    for (const Kept& event : kept_)
      history.events.push_back({event.item, event.weight, event.context});
    for (const uint64_t key : later_) history.later.push_back(catalogue_.find(key));
    counts_.users += kept_.empty() ? 0 : 1;
    counts_.long_users += older_.empty() ? 0 : 1;
    visit(history);
    first_row_.reset();
    kept_.clear();
    older_.clear();
    later_.clear();
  }

 private:
  struct Kept {
    uint64_t key;
    int32_t item;
    float weight;
    std::vector<std::byte> context;
  };

  const Catalogue& catalogue_;
  bool ordered_;
  EventCounts& counts_;

  std::optional<uint64_t> first_row_;
  uint64_t user_ = 0;
  double latest_ = 0;
  std::string id_;
  std::deque<Kept> kept_;
  std::set<int32_t> older_;
  std::set<uint64_t> later_;
};

}  // namespace

void EventSorter::add(Dataset& data, bool later) {
  const bool ordered = !schema_.events->time.empty();
  const RowScan scan = data.scan(schema_);
  const Span span(scan.services.tracer, "read the events");
  const EventParser parser(schema_, scan.reading.options, use_, later, scan.services.allocator);
  Packer record;
  const auto take = [&](const Packer& parsed) {
    for (Unpacker all(parsed.bytes()); !all.done();) {
      auto [user, time, event, has_user] = all.get<ParsedEvent>();
      const Packed rest = all.get_run();
      const Packed item = all.get_run();
      event.row = rows_++;
      const bool is_whole = has_user != 0 && event.has_item != 0;
      if (!later) ++(is_whole ? counts_.events : counts_.incomplete);
      // A user who has taken nothing yet still gets a list.
      if (has_user == 0 || (!is_whole && use_ != Use::kListing)) continue;
      counts_.mark += hash_of(user, event.item, std::bit_cast<uint64_t>(time));
      if (!item.empty()) meet(event.item, time, Unpacker(item));
      sort_.add({user, later ? kLaterTime : std::clamp(time, kNoEventTime, -kNoEventTime),
                 ordered ? event.row : hash_of(user, event.item)},
                record.clear().put(event).append(rest).bytes());
    }
  };
  scan.each(
      parser.columns(),
      [&](const Chunk& /*chunk*/, Records& records) { return parser.parse(records); }, take);
}

void EventSorter::meet(uint64_t key, double time, Unpacker described) {
  const std::string_view id = text_in(described.get_run());
  const auto [at, is_new] = met_.try_emplace(key);
  MetItem& met = at->second;
  if (is_new) met.item = {key, std::string(id)};
  if (!is_new && time < met.time) return;
  met.time = time;
  met.item.features.assign(described.rest().begin(), described.rest().end());
}

std::vector<CatalogueItem> EventSorter::take_items() {
  std::vector<CatalogueItem> items;
  for (auto& [key, met] : std::exchange(met_, {})) items.push_back(std::move(met.item));
  return items;
}

void EventSorter::drain(const Catalogue& catalogue, FunctionRef<void(UserHistory&)> visit) {
  HistoryBuilder builder(catalogue, !schema_.events->time.empty(), counts_);
  sort_.drain([&](const SortKey& key, Packed record) {
    if (!builder.is_of(key.group)) builder.finish(visit);
    builder.add(key, Unpacker(record));
  });
  builder.finish(visit);
}

}  // namespace spate::input
