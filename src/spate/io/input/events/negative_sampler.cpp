#include "spate/io/input/events/negative_sampler.h"

#include <cmath>

#include "spate/base/random.h"

namespace spate::input {

NegativeSampler::NegativeSampler(std::span<const float> takers, int64_t wanted)
    : wanted_(wanted), places_(takers.size(), -1) {
  double total = 0;
  for (int32_t item = 0; item < std::ssize(takers); ++item) {
    if (takers[item] == 0) continue;
    const float weight = std::sqrt(1 + takers[item]);
    columns_.push_back({weight, 0, item, static_cast<int32_t>(columns_.size())});
    total += weight;
  }
  if (std::ssize(columns_) <= 2 * wanted) {
    for (const Column& column : std::exchange(columns_, {})) {
      places_[column.item] = static_cast<int32_t>(drawn_.size());
      drawn_.push_back({column.item});
    }
    return;
  }

  std::vector<double> heights;
  std::vector<int32_t> low, high;
  for (Column& column : columns_) {
    heights.push_back(column.chance / total * static_cast<double>(columns_.size()));
    (heights.back() < 1 ? low : high).push_back(column.alias);
    column.chance = static_cast<float>(column.chance / total);
  }
  while (!low.empty() && !high.empty()) {
    const int32_t filled = low.back();
    const int32_t giver = high.back();
    low.pop_back();
    columns_[filled].kept = static_cast<float>(heights[filled]);
    columns_[filled].alias = giver;
    heights[giver] -= 1 - heights[filled];
    if (heights[giver] >= 1) continue;
    high.pop_back();
    low.push_back(giver);
  }
}

std::span<const NegativeSampler::Negative> NegativeSampler::draw(uint64_t seed) {
  if (columns_.empty()) return drawn_;
  for (const Negative& negative : drawn_) places_[negative.item] = -1;
  drawn_.clear();
  Random random(seed);
  float draws = 0;
  // To stop at the last that is wanted, and not before the next, would understate their chances.
  for (;; ++draws) {
    const Column& first = columns_[random.below(columns_.size())];
    const Column& column = random.uniform() < first.kept ? first : columns_[first.alias];
    if (places_[column.item] >= 0) continue;
    if (std::ssize(drawn_) == wanted_) break;
    places_[column.item] = static_cast<int32_t>(drawn_.size());
    drawn_.push_back({column.item, column.chance});
  }
  // So far it is the chance of one draw.
  for (Negative& negative : drawn_)
    negative.correction = -std::log(-std::expm1(draws * std::log1p(-negative.correction)));
  return drawn_;
}

}  // namespace spate::input
