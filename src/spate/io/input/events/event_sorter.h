// From events in any order to each user's history, in memory that does not grow with the rows.

#pragma once

#include <limits>
#include <unordered_map>

#include "spate/io/input/dataset.h"
#include "spate/io/input/events/catalogue.h"
#include "spate/io/input/events/user_history.h"
#include "spate/io/input/groups/external_sort.h"

namespace spate::input {

struct EventCounts {
  int64_t events = 0;      // that have a user and an item
  int64_t incomplete = 0;  // rows that lack one
  int64_t unknown = 0;     // events whose item the catalogue lacks
  int64_t untimed = 0;     // events whose time is missing
  int64_t users = 0;
  int64_t long_users = 0;  // of over kMaxUserEvents
  uint64_t mark = 0;       // a hash of who took what and when, in any order
  double latest = std::numeric_limits<double>::lowest();  // of the events' times
};

class EventSorter {
 public:
  enum class Use {
    kTraining,  // it gathers the items that it meets
    kListing,   // it keeps the users' IDs
    kMeasuring,
  };

  // The schema must outlive it.
  EventSorter(const Schema& schema, Use use, std::stop_token stop)
      : schema_(schema), use_(use), sort_(std::move(stop)) {}

  void add_events(Dataset& data) { add(data, false); }
  // These become UserHistory::later.
  void add_later_events(Dataset& data) { add(data, true); }

  // In training, after add_events(): the items that were met, with no takers.
  std::vector<CatalogueItem> take_items();

  // Once. Users come in the order of their keys, each valid during its call only.
  void drain(const Catalogue& catalogue, FunctionRef<void(UserHistory&)> visit);
  const EventCounts& counts() const { return counts_; }

 private:
  struct MetItem {
    CatalogueItem item;
    double time = 0;  // of the event that gave its features
  };

  void add(Dataset& data, bool later);
  void meet(uint64_t key, double time, Unpacker described);

  const Schema& schema_;
  Use use_;
  ExternalSort sort_;
  uint64_t rows_ = 0;
  EventCounts counts_;
  std::unordered_map<uint64_t, MetItem> met_;
};

}  // namespace spate::input
