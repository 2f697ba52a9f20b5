// Encoded chunks, kept so that later passes need not read and parse them again.
//
// Every pass wants each chunk once, so none is worth more than another. The cache keeps those that
// come first, until it is full, and never trades one for another.
// Its memory is its own, so it can give all of it back.

#pragma once

#include <cstddef>
#include <cstdint>
#include <functional>
#include <map>
#include <memory>
#include <mutex>
#include <string>
#include <utility>

#include "spate/io/input/encode/block.h"
#include "spate/memory/allocator.h"

namespace spate {
namespace input {

struct CachedChunk {
  Block block;
  std::string first_fault;  // where it is
};

class CacheShelf;

}  // namespace input

// One budget for any number of datasets, whose readers use it through shelves. Thread-safe.
class InputCache {
 public:
  // `free_share` says how much of the system's memory is free just now. As that runs low the cache
  // stops growing, and then gives back all that it has, for good.
  InputCache(size_t budget, std::function<double()> free_share)
      : free_share_(std::move(free_share)), budget_(budget) {}

  size_t bytes() const;

 private:
  friend class input::CacheShelf;
  using Key = std::pair<int64_t, int64_t>;  // a shelf and a chunk

  const std::function<double()> free_share_;
  Allocator allocator_;  // its own, so that it takes nothing from a pool that has a limit

  mutable std::mutex mutex_;
  size_t budget_;
  size_t bytes_ = 0;
  bool may_grow_ = true;
  int64_t shelves_ = 0;
  std::map<Key, std::shared_ptr<const input::CachedChunk>> chunks_;
};

namespace input {

// The part of a cache for one way of encoding one catalog. Copies are the same shelf, and must
// outlive what they have handed out. A default one keeps nothing. Thread-safe.
class CacheShelf {
 public:
  CacheShelf() = default;
  explicit CacheShelf(std::shared_ptr<InputCache> cache);

  // Null if it is not there.
  std::shared_ptr<const CachedChunk> find(int64_t chunk) const;
  // Keeps a copy, if there is room.
  void offer(int64_t chunk, const Block& block, const std::string& first_fault) const;
  // Has the cache yield to whatever else needs memory. Readers call it for each window.
  void heed_memory() const;

 private:
  std::shared_ptr<InputCache> cache_;
  int64_t number_ = 0;
};

}  // namespace input
}  // namespace spate
