#include "spate/io/input/events/event_log.h"

#include <algorithm>
#include <unordered_map>

#include "spate/io/input/events/event_schema.h"
#include "spate/io/input/groups/row_scan.h"

namespace spate::input {
namespace {

// What is popular follows the latest runs.
float faded(float takers) {
  constexpr float kLeast = 1e-3F;  // an item that was once taken stays so
  return takers > 0 ? std::max(takers / 2, kLeast) : 0;
}

std::vector<CatalogueItem> all_items(std::vector<CatalogueItem> items, const Schema& schema,
                                     const Catalogue* earlier) {
  std::unordered_map<uint64_t, size_t> places;
  for (const CatalogueItem& item : items) places.emplace(item.key, places.size());
  const auto add = [&](const CatalogueItem& item) -> CatalogueItem& {
    const auto [at, is_new] = places.emplace(item.key, items.size());
    return is_new ? items.emplace_back(item) : items[at->second];
  };
  for (int32_t i = 0; earlier != nullptr && i < earlier->size(); ++i) {
    const CatalogueItem& old = (*earlier)[i];
    CatalogueItem& item = add(old);
    item.id = old.id;
    item.takers = faded(old.takers);
  }
  for (const Join& join : schema.joins) {
    if (!join.ids) continue;
    for (const std::string& id : *join.ids) add({key_in(item_column(schema), id), id});
  }
  return items;
}

// How many users could be measured, and whether that is with the items that they had taken before.
struct Measurable {
  int64_t users = 0;
  bool repeats = false;
};

// `split` gives a user their later items, and says whether they have any.
Measurable count_measurable(const RecordFile& histories, bool repeats,
                            FunctionRef<bool(UserHistory&)> split) {
  int64_t all = 0;
  int64_t with_a_new_item = 0;
  histories.for_each([&](Packed record) {
    UserHistory history = UserHistory::unpack(record);
    if (!split(history)) return;
    const auto is_taken = [taken = history.taken()](int32_t item) {
      return std::ranges::binary_search(taken, item);
    };
    ++all;
    with_a_new_item += std::ranges::all_of(history.later, is_taken) ? 0 : 1;
  });
  return repeats || 2 * with_a_new_item < all ? Measurable{all, true} : Measurable{with_a_new_item};
}

void refuse_empty_log(const EventLog& log, const Schema& schema, bool continues) {
  const std::string user = quote(user_column(schema).name);
  const std::string item = quote(schema.events->item);
  if (log.counts.events == 0) {
    throw InputError("no row has both a user in column {} and an item in column {}. Check them",
                     user, item);
  }
  if (log.items_taken == 1 && !continues) {
    throw InputError(
        "every event has the same item in column {}, so there is nothing to choose from. Check "
        "--item",
        item);
  }
  if (2 * log.counts.untimed > log.counts.events && !continues) {
    throw InputError("most events have no time in column {}. Fill it in, or leave out --time",
                     quote(schema.events->time));
  }
  if (const SchemaColumn* weight = schema.find(SchemaColumn::Kind::kWeight);
      log.examples == 0 && weight != nullptr) {
    throw InputError(
        "no user in column {} has two events and a weight above 0 in column {}. Check them", user,
        quote(weight->name));
  }
  if (log.examples == 0) {
    throw InputError(
        "no user in column {} has two {}, so there is nothing to learn from. Check --user{}", user,
        schema.events->time.empty() ? "items" : "events",
        continues ? ", or give their earlier events too" : "");
  }
}

}  // namespace

void HeldOutUsers::add(UserHistory& history) {
  if (!repeats) {
    std::erase_if(history.later, [taken = history.taken()](int32_t item) {
      return std::ranges::binary_search(taken, item);
    });
  }
  if (history.later.empty()) return;
  Packer packer;
  histories->add(history.pack(packer));
  ++users;
}

EventLog::EventLog(const Schema& schema, Dataset& data, Dataset* later, const Catalogue* earlier,
                   uint64_t seed)
    : hold_out{.ordered = !schema.events->time.empty(), .seed = seed, .share = 0} {
  const RowScan scan = data.scan(schema);
  EventSorter sorter(schema, EventSorter::Use::kTraining, scan.services.stop);
  sorter.add_events(data);
  if (later != nullptr) sorter.add_later_events(*later);

  std::vector<CatalogueItem> met = sorter.take_items();
  items_taken = std::ssize(met);
  catalogue = std::make_shared<Catalogue>(all_items(std::move(met), schema, earlier));

  const Span span(scan.services.tracer, "build the histories");
  Packer packer;
  sorter.drain(*catalogue, [&](UserHistory& history) {
    for (const int32_t item : history.taken()) catalogue->add_taker(item);
    const int64_t events = std::ssize(history.events);
    if (events < 2 && history.later.empty()) return;
    const auto has_weight = [](const UserEvent& event) { return event.weight > 0; };
    if (events >= 2 && std::ranges::any_of(history.events, has_weight)) examples += events;
    histories->add(history.pack(packer));
  });
  histories->flush();
  counts = sorter.counts();
  notice_left_out(counts, scan.reading.notify);
  refuse_empty_log(*this, schema, earlier != nullptr);
}

bool EventLog::hold_out_users(int64_t wanted, bool repeats, double after) {
  constexpr int64_t kFewestUsers = 100;
  const EventHoldOut of_all = {.ordered = hold_out.ordered, .repeats = true, .after = after};
  const Measurable found = count_measurable(
      *histories, repeats, [&](UserHistory& history) { return of_all.split(history); });
  if (found.users < kFewestUsers) return false;
  validation.repeats = hold_out.repeats = found.repeats;
  hold_out.after = after;
  hold_out.share = std::min(0.5, static_cast<double>(wanted) / static_cast<double>(found.users));
  validation.takers = catalogue->takers();
  histories->for_each([&](Packed record) {
    UserHistory history = UserHistory::unpack(record);
    if (!hold_out.split(history)) return;
    const std::vector<int32_t> taken = history.taken();
    for (const int32_t item : history.later) {
      if (!std::ranges::binary_search(taken, item)) validation.takers[item] -= 1;
    }
    validation.add(history);
  });
  validation.histories->flush();
  return true;
}

void EventLog::validate_on_later_events(int64_t most, bool repeats) {
  const Measurable found = count_measurable(
      *histories, repeats, [](const UserHistory& history) { return !history.later.empty(); });
  if (found.users == 0) throw InputError("no row of --valid has both a user and an item. Check it");
  validation.repeats = found.repeats;
  validation.takers = catalogue->takers();
  const EventHoldOut sample = {
      .seed = hold_out.seed, .share = static_cast<double>(most) / static_cast<double>(found.users)};
  histories->for_each([&](Packed record) {
    UserHistory history = UserHistory::unpack(record);
    if (sample.chooses(history)) validation.add(history);
  });
  validation.histories->flush();
}

void notice_left_out(const EventCounts& counts, const Notify& notify) {
  if (counts.incomplete > 0) {
    notify(fmt::format("{} without a user or an item {} no event",
                       counted(counts.incomplete, "row"), counts.incomplete == 1 ? "is" : "are"));
  }
  if (counts.untimed > 0)
    notify(fmt::format("events that have no time come before their users' others: there are {}",
                       format_count(counts.untimed)));
  if (counts.long_users > 0) {
    notify(fmt::format("of {} with over {} events, only that many are read",
                       counted(counts.long_users, "user"), format_count(kMaxUserEvents)));
  }
}

}  // namespace spate::input
