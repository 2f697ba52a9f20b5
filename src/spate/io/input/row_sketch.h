// A bottom-k sketch of some input: the least hashes of its rows. It tells whether the input has
// rows in common with an earlier one, however either was edited, ordered or cut into files.

#pragma once

#include <atomic>
#include <cstdint>
#include <mutex>
#include <set>
#include <span>
#include <vector>

namespace spate {

// An input's MinHash signature: the few least hashes of its rows, in order.
using Signature = std::vector<uint64_t>;

class RowSketch {
 public:
  static constexpr size_t kSize = 4096;
  static constexpr size_t kSignatureSize = 16;

  // Thread-safe. It takes no lock for all but a few rows of a large input.
  void add(uint64_t row_hash) {
    if (row_hash < bar_.load(std::memory_order_relaxed)) insert(row_hash);
  }
  // Returns their mark. See contents.h.
  uint64_t add(std::span<const uint64_t> row_hashes);

  std::vector<uint64_t> least(size_t most = kSize) const;
  Signature signature() const { return least(kSignatureSize); }
  // About what share of another input's rows this one has. Of a far smaller input it can judge few
  // hashes, and with none it gives 0.
  double share_of(const Signature& other) const;

 private:
  void insert(uint64_t row_hash);

  mutable std::mutex mutex_;
  std::set<uint64_t> least_;
  std::atomic<uint64_t> bar_ = UINT64_MAX;
};

}  // namespace spate
