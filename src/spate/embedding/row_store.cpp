#include "spate/embedding/row_store.h"

#include <algorithm>
#include <bit>
#include <cstring>

#include "spate/base/units.h"

namespace spate {
namespace {

// Between 30% and 60% full: probes are short, and a row pays at most 13.4 bytes.
size_t slots_for(size_t rows) {
  constexpr size_t kFewestSlots = 64;
  return rows == 0 ? 0 : std::max(kFewestSlots, std::bit_ceil(divide_up(rows * 5, 3)));
}

size_t slabs_for(const SlabLayout& layout, size_t rows) {
  return divide_up(rows, size_t{1} << layout.slab_bits);
}

size_t slab_bytes(const SlabLayout& layout) { return layout.stride << layout.slab_bits; }

}  // namespace

size_t RowStore::bytes_for(const SlabLayout& layout, size_t rows) {
  return slabs_for(layout, rows) * (slab_bytes(layout) + sizeof(Buffer)) +
         slots_for(rows) * sizeof(uint32_t);
}

Row RowStore::insert(uint64_t key, uint16_t space) {
  if ((size_ + 1) * 5 > size_t{mask_ + 1} * 3) resize_index(slots_for(size_ + 1));
  if (size_ >> layout_.slab_bits == slabs_.size()) {
    slabs_.push_back(allocator_->allocate(Place::host(), slab_bytes(layout_)));
  }
  if (space >= rows_by_space_.size()) rows_by_space_.resize(space + 1);
  ++rows_by_space_[space];

  const Row row = (*this)[size_];
  row.key() = key;
  row.space() = space;
  link(size_++);
  return row;
}

std::vector<uint64_t> RowStore::erase_if(FunctionRef<bool(Row)> unwanted) {
  std::vector<uint64_t> erased;
  // Backwards, so that the row that fills a gap has been judged already.
  for (size_t number = size_; number-- > 0;) {
    const Row row = (*this)[number];
    if (!unwanted(row)) continue;
    erased.push_back(row.key());
    --rows_by_space_[row.space()];
    std::memmove(row.data(), (*this)[--size_].data(), layout_.stride);
  }
  if (erased.empty()) return erased;

  slabs_.resize(slabs_for(layout_, size_));
  // In place first, so that the store is sound even if a smaller index cannot be had.
  rebuild_index();
  if (slots_for(size_) <= mask_) resize_index(slots_for(size_));
  erased.shrink_to_fit();
  return erased;
}

void RowStore::erase(uint64_t key) {
  const Row row = find(key);
  if (!row) return;
  --rows_by_space_[row.space()];
  const uint32_t slot = slot_of(key);
  const uint32_t number = slots_[slot] & mask_;
  unlink(slot);
  if (const Row last = (*this)[--size_]; last.data() != row.data()) {
    uint32_t& moved = slots()[slot_of(last.key())];
    moved = (moved & ~mask_) | number;
    std::memcpy(row.data(), last.data(), layout_.stride);
  }
  slabs_.resize(slabs_for(layout_, size_));
  if (slots_for(size_) <= mask_) resize_index(slots_for(size_));
}

uint32_t RowStore::slot_of(uint64_t key) const {
  uint32_t at = static_cast<uint32_t>(table_hash(key)) & mask_;
  while ((*this)[(slots_[at] & mask_) - 1].key() != key) at = (at + 1) & mask_;
  return at;
}

// Later slots move back into the gap, unless that would put one before its own place.
void RowStore::unlink(uint32_t slot) {
  for (uint32_t at = (slot + 1) & mask_; slots_[at] != 0; at = (at + 1) & mask_) {
    const auto home = static_cast<uint32_t>(table_hash((*this)[(slots_[at] & mask_) - 1].key()));
    if (((at - home) & mask_) < ((at - slot) & mask_)) continue;
    slots()[slot] = slots_[at];
    slot = at;
  }
  slots()[slot] = 0;
}

void RowStore::link(size_t number) {
  const auto bits = static_cast<uint32_t>(table_hash((*this)[number].key()));
  uint32_t at = bits & mask_;
  while (slots_[at] != 0) at = (at + 1) & mask_;
  slots()[at] = (bits & ~mask_) | static_cast<uint32_t>(number + 1);
}

void RowStore::resize_index(size_t slots) {
  index_ = allocator_->allocate(Place::host(), slots * sizeof(uint32_t));
  slots_ = slots == 0 ? &kNoSlots : reinterpret_cast<const uint32_t*>(index_.data());
  mask_ = slots == 0 ? 0 : static_cast<uint32_t>(slots - 1);
  rebuild_index();
}

void RowStore::rebuild_index() {
  constexpr size_t kAhead = 16;
  std::ranges::fill(index_.bytes(), std::byte{0});
  for (size_t number = 0; number < size_; ++number) {
    if (number + 3 * kAhead < size_) {
      __builtin_prefetch((*this)[number + 3 * kAhead].data());
      __builtin_prefetch(&slots_[table_hash((*this)[number + kAhead].key()) & mask_]);
    }
    link(number);
  }
}

}  // namespace spate
