#include "spate/io/input/read/hold_out.h"

#include <ranges>

namespace spate::input {

RowSet::RowSet(const std::vector<OfChunk>& parts) {
  for (const auto& [chunk, rows] : parts) {
    if (rows.any()) chunks_[chunk] |= rows;
  }
}

int64_t RowSet::size() const {
  size_t total = 0;
  for (const auto& rows : chunks_ | std::views::values) total += rows.count();
  return static_cast<int64_t>(total);
}

std::bitset<kChunkRows> RowSet::of(int64_t chunk) const {
  const auto found = chunks_.find(chunk);
  return found == chunks_.end() ? std::bitset<kChunkRows>() : found->second;
}

std::vector<int32_t> RowSet::select(int64_t chunk, int64_t rows, bool inside) const {
  const std::bitset<kChunkRows> members = of(chunk);
  std::vector<int32_t> chosen;
  for (int32_t row = 0; row < rows; ++row) {
    if (members[row] == inside) chosen.push_back(row);
  }
  return chosen;
}

RowSet& RowSet::operator+=(const RowSet& other) {
  for (const auto& [chunk, rows] : other.chunks_) chunks_[chunk] |= rows;
  return *this;
}

RowSet& RowSet::operator-=(const RowSet& other) {
  for (auto& [chunk, rows] : chunks_) rows &= ~other.of(chunk);
  return *this;
}

HoldOut::HoldOut(RowSet latest_rows, RowSet drawn_rows)
    : latest(std::move(latest_rows)), drawn(std::move(drawn_rows)), all(latest) {
  all += drawn -= latest;
}

}  // namespace spate::input
