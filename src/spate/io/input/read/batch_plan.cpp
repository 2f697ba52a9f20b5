#include "spate/io/input/read/batch_plan.h"

#include <algorithm>
#include <numeric>

#include "spate/base/random.h"

namespace spate::input {

BatchPlan plan_batches(std::span<const ChunkSlice> slices, int64_t batch_size,
                       std::optional<uint64_t> seed) {
  std::vector<std::vector<int32_t>> orders(slices.size());
  std::vector<int64_t> dealt(slices.size());
  int64_t left = 0;
  for (size_t i = 0; i < slices.size(); ++i) {
    left += slices[i].rows;
    if (!slices[i].block) continue;
    orders[i].resize(slices[i].rows);
    std::ranges::iota(orders[i], 0);
    if (seed) Random(hash_of(*seed, i)).shuffle(std::span(orders[i]));
  }

  BatchPlan result;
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
      for (int64_t row = dealt[i]; slices[i].block && row < dealt[i] + due - taken; ++row) {
        result.rows.push_back({*slices[i].block, orders[i][row]});
      }
      dealt[i] += due - std::exchange(taken, due);
    }
    left -= size;
    result.ends.push_back(std::ssize(result.rows));
  }
  return result;
}

}  // namespace spate::input
