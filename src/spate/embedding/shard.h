// One of a table's equal shares of the keys, with its own rows, candidates and memory limit.
//
// Shards share nothing, so a push updates them in parallel, and whatever has to visit every row
// (growing the index, evicting) needs room for one shard only. Not thread-safe.

#pragma once

#include <cstddef>
#include <cstdint>
#include <span>
#include <vector>

#include "spate/base/part.h"
#include "spate/embedding/candidates.h"
#include "spate/embedding/embeddings.h"
#include "spate/embedding/row_store.h"
#include "spate/embedding/table_options.h"

namespace spate {

inline constexpr int kShards = kKeyGroups;

inline int64_t min_count_of(const TableOptions& options, uint16_t space) {
  return space < options.min_count.size() ? options.min_count[space] : 1;
}

struct Push {
  const KeyCounts& seen;
  std::span<const float> gradients;
  int64_t step;
  int64_t pass;
  bool counting;
  bool last;  // of its step's pieces
  bool sweep;
};

// Some of a push's keys: a range of them or, if there is an `order`, of that.
struct Positions {
  size_t begin, end;
  const uint32_t* order;

  size_t size() const { return end - begin; }
  size_t operator[](size_t i) const { return order != nullptr ? order[begin + i] : begin + i; }
};

struct Eviction {
  int64_t step;
  std::vector<uint64_t> keys;
};

// Aligned so that neighbours, which different threads update, share no cache line.
class alignas(64) Shard {
 public:
  // The options must outlive it. Throws InputError if their max_bytes leaves no room for a row.
  Shard(const TableOptions& options, Allocator& allocator);

  RowStore& rows() { return rows_; }
  const RowStore& rows() const { return rows_; }
  Candidates& candidates() { return candidates_; }
  const Candidates& candidates() const { return candidates_; }
  size_t bytes() const;

  // Applies the keys at the given positions, then evicts. Returns whether any row went.
  bool apply(const Push& push, Positions positions);
  // Evicts the rows of lowest score if there are too many. Returns whether any went.
  bool trim(int64_t step);

  // Oldest first. It lacks nothing from step `remembered_from()` on.
  std::span<const Eviction> evictions() const { return evictions_; }
  int64_t remembered_from() const { return remembered_from_; }
  void remember_from(int64_t step) { remembered_from_ = step; }

 private:
  Row admit(const Push& push, size_t position);
  float decay(Row row, int64_t step) const;
  float score(Row row, int64_t step) const;
  bool sweep(int64_t step);
  bool evict(int64_t step, FunctionRef<bool(Row)> unwanted);

  RowStore rows_;
  const TableOptions* options_;
  Allocator* allocator_;
  float halvings_per_step_;
  Candidates candidates_;
  size_t max_rows_;
  std::vector<Eviction> evictions_;
  size_t eviction_bytes_ = 0;
  int64_t remembered_from_ = 0;
};

}  // namespace spate
