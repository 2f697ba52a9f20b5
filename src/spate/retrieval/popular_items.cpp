#include "spate/retrieval/popular_items.h"

#include <algorithm>
#include <functional>

namespace spate {

PopularItems::PopularItems(std::span<const float> takers) {
  const double total = std::max(std::ranges::fold_left(takers, 0.0, std::plus()), 1.0);
  for (const float count : takers)
    all_.push_back({static_cast<int32_t>(all_.size()), static_cast<float>(count / total)});
  std::ranges::stable_sort(all_, std::greater(), &ScoredItem::score);
}

ItemList PopularItems::list(std::span<const int32_t> excluded, int64_t top) const {
  ItemList found;
  for (auto next = all_.begin(); next != all_.end() && std::ssize(found) < top; ++next) {
    if (!std::ranges::binary_search(excluded, next->item)) found.push_back(*next);
  }
  return found;
}

}  // namespace spate
