// Rows in fixed slabs, and a hash index over them. Not thread-safe.
//
// The rows are numbered without gaps, and growth never moves them. The index is linear probing over
// 2^k slots of four bytes: the low k bits of a slot hold a row's number plus one, and the bits that
// this leaves hold more of the key's hash, so a probe rarely touches another key's row. The index
// holds no keys, so it grows by reading the rows.

#pragma once

#include <array>
#include <cstddef>
#include <cstdint>
#include <span>
#include <vector>

#include "spate/base/function_ref.h"
#include "spate/base/part.h"
#include "spate/embedding/row.h"
#include "spate/memory/allocator.h"

namespace spate {

inline void prefetch(std::span<const std::byte> memory) {
  constexpr size_t kCacheLine = 64;
  for (size_t i = 0; i < memory.size(); i += kCacheLine) __builtin_prefetch(&memory[i]);
  __builtin_prefetch(&memory.back());
}

struct SlabLayout {
  size_t width = 0;
  size_t stride = 0;
  int slab_bits = 0;  // a slab holds 2^slab_bits rows
};

class RowStore {
 public:
  RowStore(const SlabLayout& layout, Allocator& allocator)
      : layout_(layout), allocator_(&allocator) {}

  // What a store of so many rows takes, however it came by them.
  static size_t bytes_for(const SlabLayout& layout, size_t rows);

  size_t size() const { return size_; }
  size_t bytes() const { return bytes_for(layout_, size_); }
  std::span<const int64_t> rows_by_space() const { return rows_by_space_; }

  Row operator[](size_t number) const {
    const size_t in_slab = number & ((size_t{1} << layout_.slab_bits) - 1);
    return {slabs_[number >> layout_.slab_bits].data() + in_slab * layout_.stride, layout_.width};
  }

  Row find(uint64_t key) const {
    return probe(table_hash(key), [&](Row row) { return row.key() == key; });
  }

  // Adds a row for a key that has none. Only its key and space are set.
  Row insert(uint64_t key, uint16_t space);

  // Fills the gaps with other rows, frees the slabs that this empties, and returns the keys.
  std::vector<uint64_t> erase_if(FunctionRef<bool(Row)> unwanted);
  // Likewise for one key, which need not have a row. It visits no other rows but its neighbours.
  void erase(uint64_t key);

  // Calls visit(i, row) for i from 0 to count, with the row of key_at(i) in store_of(its hash) or a
  // null one. A lookup misses the cache twice, in the index and in the slab, so both are fetched
  // several keys ahead. `visit` may insert.
  template <class KeyAt, class StoreOf, class Visit>
  static void find_each(size_t count, KeyAt key_at, StoreOf store_of, Visit visit);

 private:
  static constexpr uint32_t kNoSlots = 0;

  template <class Accept>
  Row probe(uint64_t hash, Accept accept) const {
    const auto bits = static_cast<uint32_t>(hash);
    for (uint32_t at = bits & mask_; slots_[at] != 0; at = (at + 1) & mask_) {
      if (((slots_[at] ^ bits) & ~mask_) != 0) continue;
      if (const Row row = (*this)[(slots_[at] & mask_) - 1]; accept(row)) return row;
    }
    return {};
  }

  std::span<uint32_t> slots() { return {reinterpret_cast<uint32_t*>(index_.data()), mask_ + 1ULL}; }
  uint32_t slot_of(uint64_t key) const;
  void link(size_t number);
  void unlink(uint32_t slot);
  void resize_index(size_t slots);
  void rebuild_index();

  SlabLayout layout_;
  Allocator* allocator_;
  std::vector<Buffer> slabs_;
  size_t size_ = 0;
  Buffer index_;
  const uint32_t* slots_ = &kNoSlots;  // so that probing an empty store is not a special case
  uint32_t mask_ = 0;
  std::vector<int64_t> rows_by_space_;
};

template <class KeyAt, class StoreOf, class Visit>
void RowStore::find_each(size_t count, KeyAt key_at, StoreOf store_of, Visit visit) {
  constexpr size_t kAhead = 16;
  struct Lookup {
    uint64_t key;
    uint64_t hash;
    std::byte* likely;
  };
  std::array<Lookup, 2 * kAhead> ring;

  // Before its stage has begun, an index wraps round and is out of range too.
  for (size_t next = 0; next < count + 2 * kAhead; ++next) {
    if (const size_t i = next - 2 * kAhead; i < count) {
      const Lookup& lookup = ring[i % ring.size()];
      const RowStore& store = store_of(lookup.hash);
      const Row likely(lookup.likely, store.layout_.width);
      visit(i, likely && likely.key() == lookup.key ? likely : store.find(lookup.key));
    }
    if (const size_t i = next - kAhead; i < count) {
      Lookup& lookup = ring[i % ring.size()];
      const RowStore& store = store_of(lookup.hash);
      lookup.likely = store.probe(lookup.hash, [](Row) { return true; }).data();
      if (lookup.likely != nullptr) prefetch({lookup.likely, store.layout_.stride});
    }
    if (next < count) {
      Lookup& lookup = ring[next % ring.size()];
      lookup.key = key_at(next);
      lookup.hash = table_hash(lookup.key);
      const RowStore& store = store_of(lookup.hash);
      __builtin_prefetch(&store.slots_[lookup.hash & store.mask_]);
    }
  }
}

}  // namespace spate
