// How work and keys are cut into equal shares, such as a rank's among the ranks of a job.

#pragma once

#include <cstdint>

#include "spate/base/random.h"

namespace spate {

struct Part {
  int index = 0;
  int count = 1;

  bool is_first() const { return index == 0; }
  // Whether it gets item i, when items are dealt in turn.
  bool takes(int64_t i) const { return i % count == index; }

  // Which of `count` parts holds a key. Each holds one range of a hash, so a part overlaps few of
  // the parts of any other split. Saved models depend on this function.
  static constexpr int holder_of(uint64_t key, int count) {
    return static_cast<int>((static_cast<__uint128_t>(mix(~key)) * count) >> 64);
  }
  bool holds(uint64_t key) const { return holder_of(key, count) == index; }
  // Whether the two may hold a key in common.
  bool overlaps(Part other) const {
    return int64_t{index} * other.count < (other.index + int64_t{1}) * count &&
           int64_t{other.index} * count < (index + int64_t{1}) * other.count;
  }

  friend bool operator==(const Part&, const Part&) = default;
};

// The groups that keys fall into. A table keeps each in a shard of its own. A reader lists a
// batch's keys group by group, so that a thread pulls and pushes the same shards, and finds them in
// its cache. No result depends on that order.
inline constexpr int kKeyGroups = 64;

// The index uses the low 32 bits of this, and the group is the top ones. A split of keys over
// processes must use another hash, such as hash_of(salt, key), or it would crowd them.
constexpr uint64_t table_hash(uint64_t key) { return mix(key); }

constexpr int group_of_hash(uint64_t hash) { return static_cast<int>(hash >> 58); }
constexpr int key_group(uint64_t key) { return group_of_hash(table_hash(key)); }

}  // namespace spate
