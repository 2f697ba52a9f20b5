// Which rows are kept from training until a model has been chosen and measured on them.
//
// A final pass then learns them. That costs far less than training again on all rows, and leaves
// the latest rows freshest.

#pragma once

#include <algorithm>
#include <bitset>
#include <cstdint>
#include <map>
#include <vector>

#include "spate/io/input/limits.h"

namespace spate::input {

// A tenth of the rows, but at most about 100,000, and none from under 100.
inline double held_out_share(int64_t rows) {
  return rows < 100 ? 0 : std::min(0.1, 100'000 / static_cast<double>(rows));
}

// Some of the input's rows. A chunk that has none of them takes no room.
class RowSet {
 public:
  struct OfChunk {
    int64_t chunk = 0;
    std::bitset<kChunkRows> rows;
  };

  RowSet() = default;
  explicit RowSet(const std::vector<OfChunk>& parts);

  int64_t size() const;
  std::bitset<kChunkRows> of(int64_t chunk) const;
  int64_t count(int64_t chunk) const { return static_cast<int64_t>(of(chunk).count()); }
  // Those of a chunk's first `rows` that are in the set or, unless `inside`, that are not.
  std::vector<int32_t> select(int64_t chunk, int64_t rows, bool inside) const;

  RowSet& operator+=(const RowSet& other);
  RowSet& operator-=(const RowSet& other);

 private:
  std::map<int64_t, std::bitset<kChunkRows>> chunks_;
};

// The latest rows show how the model will do on the next ones. They cannot say when to stop: they
// are full of new IDs, which no pass helps, so they would leave the known ones half learnt.
struct HoldOut {
  HoldOut(RowSet latest_rows, RowSet drawn_rows);

  RowSet latest;  // empty if the rows have no time
  RowSet drawn;   // at random, from the others
  RowSet all;
};

}  // namespace spate::input
