// One user's events, as a record of a file holds them. Items are numbered as in the catalogue.

#pragma once

#include <cstdint>
#include <limits>
#include <string_view>
#include <vector>

#include "spate/io/input/groups/packer.h"

namespace spate::input {

struct UserEvent {
  int32_t item = 0;  // or Catalogue::kUnknown
  float weight = 1;
  Packed context;  // its features of that EventPart
};

// It points into its record.
struct UserHistory {
  uint64_t user = 0;       // its key
  uint64_t first_row = 0;  // in the input
  double latest = 0;       // the time of its last event
  std::string_view id;     // if IDs are kept
  // In order of time or, if they have none, in a random one and each item once.
  std::vector<UserEvent> events;
  std::vector<int32_t> older;  // the items of events that are too old to be kept
  std::vector<int32_t> later;  // the items that its list is measured against

  // Ascending, each once.
  std::vector<int32_t> taken() const;

  Packed pack(Packer& packer) const;
  static UserHistory unpack(Packed record);
};

// Which of a user's events are held out to measure a list by: the last or, if they have no order, a
// fifth of them.
struct EventHoldOut {
  bool ordered = false;
  bool repeats = false;  // whether an item that the user had taken before may be held out
  uint64_t seed = 0;
  double share = 1;                                         // of the users
  double after = -std::numeric_limits<double>::infinity();  // only those whose last event is

  bool chooses(const UserHistory& history) const;
  // How many, from the end.
  int64_t count(const UserHistory& history) const;
  // Moves those to `later`, unless that has some already. Returns whether it then has any to be
  // measured against.
  bool split(UserHistory& history) const;
};

}  // namespace spate::input
