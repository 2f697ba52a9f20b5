#include "spate/retrieval/list_meter.h"

#include <algorithm>

#include "spate/objectives/ndcg.h"

namespace spate {

void ListMeter::add(const ItemList& list, std::span<const int32_t> later) {
  double hits = 0;
  double gain = 0;
  for (int64_t place = 0; place < std::ssize(list); ++place) {
    listed_[list[place].item] = 1;
    if (!std::ranges::contains(later, list[place].item)) continue;
    hits += 1;
    gain += discount_at(place);
  }
  double ideal = 0;
  for (int64_t place = 0; place < std::min(top_, std::ssize(later)); ++place)
    ideal += discount_at(place);
  users_ += 1;
  recall_ += hits / static_cast<double>(later.size());
  ndcg_ += gain / ideal;
}

ListMeter::Figures ListMeter::finish(Communicator& ranks) {
  ranks.all_reduce(listed_)->wait();
  const double users = ranks.sum(users_);
  const auto unlisted = static_cast<double>(std::ranges::count(listed_, 0.0F));
  return {ranks.sum(recall_) / users, ranks.sum(ndcg_) / users,
          1 - unlisted / static_cast<double>(listed_.size())};
}

}  // namespace spate
