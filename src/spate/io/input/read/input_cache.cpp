#include "spate/io/input/read/input_cache.h"

#include <malloc.h>

#include <algorithm>
#include <new>
#include <span>

#include "spate/base/error.h"

namespace spate {

size_t InputCache::bytes() const {
  const std::scoped_lock lock(mutex_);
  return bytes_;
}

namespace input {
namespace {

// Shares of the system's memory that are free. The lower is far more than a table grows by in a
// window.
constexpr double kFreeToGrow = 0.3;
constexpr double kFreeToStay = 0.2;

size_t cached_bytes(const Block& block) {
  constexpr size_t kBookkeeping = 1024;
  const auto sum = [](const auto&... parts) { return (std::span(parts).size_bytes() + ...); };
  return kBookkeeping + block.keys.bytes().size() + block.numbers.bytes().size() +
         sum(block.rows, block.offsets, block.key_weights, block.labels, block.weights);
}

Tensor copy_into(Allocator& allocator, const Tensor& tensor) {
  Tensor copy(allocator, Place::host(), tensor.type(), tensor.shape());
  std::ranges::copy(tensor.bytes(), copy.bytes().begin());
  return copy;
}

}  // namespace

CacheShelf::CacheShelf(std::shared_ptr<InputCache> cache) : cache_(std::move(cache)) {
  const std::scoped_lock lock(cache_->mutex_);
  number_ = cache_->shelves_++;
}

std::shared_ptr<const CachedChunk> CacheShelf::find(int64_t chunk) const {
  if (!cache_) return nullptr;
  const std::scoped_lock lock(cache_->mutex_);
  const auto found = cache_->chunks_.find({number_, chunk});
  return found != cache_->chunks_.end() ? found->second : nullptr;
}

void CacheShelf::offer(int64_t chunk, const Block& block, const std::string& first_fault) const {
  if (!cache_) return;
  InputCache& cache = *cache_;
  const size_t bytes = cached_bytes(block);
  const auto has_room = [&] { return cache.may_grow_ && cache.bytes_ + bytes <= cache.budget_; };
  if (const std::scoped_lock lock(cache.mutex_); !has_room()) return;
  const auto give_up = [&] {
    const std::scoped_lock lock(cache.mutex_);
    cache.budget_ = 0;
  };
  try {
    const auto copy = std::make_shared<CachedChunk>(block, first_fault);
    copy->block.keys = copy_into(cache.allocator_, block.keys);
    copy->block.numbers = copy_into(cache.allocator_, block.numbers);
    const std::scoped_lock lock(cache.mutex_);
    if (has_room() && cache.chunks_.try_emplace({number_, chunk}, copy).second)
      cache.bytes_ += bytes;
    return;
  } catch (const OutOfMemory&) {
    give_up();
  } catch (const std::bad_alloc&) {
    give_up();
  }
  heed_memory();
}

void CacheShelf::heed_memory() const {
  if (!cache_) return;
  InputCache& cache = *cache_;
  const double free = cache.free_share_();
  const std::scoped_lock lock(cache.mutex_);
  cache.may_grow_ = free >= kFreeToGrow;
  if (free < kFreeToStay && cache.bytes_ > 0) cache.budget_ = 0;
  if (cache.budget_ > 0) return;
  cache.chunks_.clear();
  if (std::exchange(cache.bytes_, 0) > 0) malloc_trim(0);
  cache.allocator_.release();  // each time, since windows hold on to some chunks for a while
}

}  // namespace input
}  // namespace spate
