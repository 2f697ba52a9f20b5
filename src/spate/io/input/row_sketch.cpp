#include "spate/io/input/row_sketch.h"

#include <algorithm>
#include <ranges>

namespace spate {

uint64_t RowSketch::add(std::span<const uint64_t> row_hashes) {
  uint64_t mark = 0;
  for (const uint64_t row_hash : row_hashes) {
    add(row_hash);
    mark += row_hash;
  }
  return mark;
}

void RowSketch::insert(uint64_t row_hash) {
  const std::scoped_lock lock(mutex_);
  least_.insert(row_hash);
  if (least_.size() <= kSize) return;
  least_.erase(std::prev(least_.end()));
  bar_ = *least_.rbegin();
}

std::vector<uint64_t> RowSketch::least(size_t most) const {
  const std::scoped_lock lock(mutex_);
  return least_ | std::views::take(most) | std::ranges::to<std::vector>();
}

double RowSketch::share_of(const Signature& other) const {
  const std::scoped_lock lock(mutex_);
  double judged = 0;
  double held = 0;
  for (const uint64_t row_hash : other) {
    judged += row_hash <= bar_ ? 1 : 0;
    held += least_.contains(row_hash) ? 1 : 0;
  }
  return held / std::max(judged, 1.0);
}

}  // namespace spate
