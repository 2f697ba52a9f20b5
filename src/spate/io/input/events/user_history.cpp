#include "spate/io/input/events/user_history.h"

#include <algorithm>

#include "spate/base/random.h"
#include "spate/io/input/events/catalogue.h"

namespace spate::input {

std::vector<int32_t> UserHistory::taken() const {
  std::vector<int32_t> items = older;
  for (const UserEvent& event : events) items.push_back(event.item);
  std::erase(items, Catalogue::kUnknown);
  std::ranges::sort(items);
  items.erase(std::ranges::unique(items).begin(), items.end());
  return items;
}

Packed UserHistory::pack(Packer& packer) const {
  packer.clear().put(user, first_row, latest).put_run(id).put_run(older).put_run(later);
  for (const auto& [item, weight, context] : events) packer.put(item, weight).put_run(context);
  return packer.bytes();
}

UserHistory UserHistory::unpack(Packed record) {
  Unpacker rest(record);
  UserHistory history = {rest.get<uint64_t>(), rest.get<uint64_t>(), rest.get<double>(),
                         text_in(rest.get_run())};
  rest.get_run(history.older);
  rest.get_run(history.later);
  while (!rest.done())
    history.events.push_back({rest.get<int32_t>(), rest.get<float>(), rest.get_run()});
  return history;
}

bool EventHoldOut::chooses(const UserHistory& history) const {
  return static_cast<double>(hash_of(seed, history.user) >> 11) * 0x1p-53 < share;
}

int64_t EventHoldOut::count(const UserHistory& history) const {
  constexpr int64_t kMost = 10;
  const int64_t events = std::ssize(history.events);
  if (events < 2 || history.latest <= after || !chooses(history)) return 0;
  if (!ordered) return std::clamp<int64_t>(events / 5, 1, kMost);
  const int32_t last = history.events.back().item;
  const bool is_repeat = last != Catalogue::kUnknown &&
                         (std::ranges::count(history.events, last, &UserEvent::item) > 1 ||
                          std::ranges::contains(history.older, last));
  return repeats || !is_repeat ? 1 : 0;
}

bool EventHoldOut::split(UserHistory& history) const {
  if (history.later.empty()) {
    for (int64_t left = count(history); left > 0; --left) {
      history.later.push_back(history.events.back().item);
      history.events.pop_back();
    }
  }
  return !history.later.empty();
}

}  // namespace spate::input
