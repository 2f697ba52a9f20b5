// What a recommender is trained and validated on: the catalogue, and every user's history.

#pragma once

#include <memory>

#include "spate/io/input/events/event_sorter.h"

namespace spate::input {

// Users who each have some later items, and how to measure lists against those.
struct HeldOutUsers {
  std::shared_ptr<RecordFile> histories = std::make_shared<RecordFile>();
  int64_t users = 0;
  bool repeats = false;       // a list may have what its user has taken
  std::vector<float> takers;  // as in the catalogue, but knowing nothing of the later items

  // Keeps a history, without those of its later items that its list could not have, if any are
  // left.
  void add(UserHistory& history);
};

struct EventLog {
  // Reads the events. The catalogue has their items, those of the schema's side tables, and those
  // of `earlier`. That and `later` may be null. Throws InputError if there is nothing to learn.
  EventLog(const Schema& schema, Dataset& data, Dataset* later, const Catalogue* earlier,
           uint64_t seed);

  // These two choose `validation`. Its lists may have what their users had taken if `repeats`, or
  // if most users' later items are only such.
  //
  // Holds out the last events, of those after a time, of about that many users. Returns false if
  // too few have any.
  bool hold_out_users(int64_t wanted, bool repeats, double after);
  // Takes at most about that many of the users who have later events.
  void validate_on_later_events(int64_t most, bool repeats);

  std::shared_ptr<Catalogue> catalogue;
  std::shared_ptr<RecordFile> histories = std::make_shared<RecordFile>();
  EventCounts counts;
  int64_t examples = 0;     // the events of the users that there is something to learn from
  int64_t items_taken = 0;  // in these events

  EventHoldOut hold_out;  // of no user, unless hold_out_users() says
  HeldOutUsers validation;
};

// Tells of the rows and events that were left out.
void notice_left_out(const EventCounts& counts, const Notify& notify);

}  // namespace spate::input
