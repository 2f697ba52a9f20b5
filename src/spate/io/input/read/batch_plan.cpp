#include "spate/io/input/read/batch_plan.h"

#include <algorithm>
#include <numeric>
#include <utility>

#include "spate/base/random.h"

namespace spate::input {

std::vector<int32_t> dealing_order(int64_t rows, size_t slice, std::optional<uint64_t> seed) {
  std::vector<int32_t> order(rows);
  std::ranges::iota(order, 0);
  if (seed) Random(hash_of(*seed, slice)).shuffle(std::span(order));
  return order;
}

BatchPlan plan_batches(std::span<const ChunkSlice> slices, int64_t batch_size,
                       std::optional<uint64_t> seed) {
  std::vector<int32_t> dealt(slices.size());
  int64_t left = 0;
  for (const ChunkSlice& slice : slices) left += slice.rows;

  BatchPlan plan;
  Random phases(seed.value_or(0));
  while (left > 0) {
    const int64_t size = std::min(batch_size, left);
    const auto phase = static_cast<int64_t>(phases.below(left));
    int64_t passed = 0;  // rows left in the slices so far
    int64_t taken = 0;
    for (size_t i = 0; taken < size; ++i) {
      passed += slices[i].rows - dealt[i];
      // Rounding the running total makes the shares add up exactly.
      const int64_t due = seed ? (passed * size + phase) / left : std::min(passed, size);
      const auto share = static_cast<int32_t>(due - std::exchange(taken, due));
      if (slices[i].block && share > 0)
        plan.hands.push_back({*slices[i].block, dealt[i], dealt[i] + share});
      dealt[i] += share;
    }
    left -= size;
    plan.ends.push_back(std::ssize(plan.hands));
  }
  return plan;
}

}  // namespace spate::input
