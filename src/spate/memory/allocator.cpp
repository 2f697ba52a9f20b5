#include "spate/memory/allocator.h"

#include <algorithm>
#include <atomic>
#include <mutex>
#include <optional>
#include <string_view>

#include "spate/base/error.h"
#include "spate/device/cpu/cpu_device.h"
#include "spate/memory/pool.h"

namespace spate {
namespace {

void check_mib(std::string_view flag, int64_t value, int64_t least) {
  constexpr int64_t kMost = int64_t{1} << 30;
  if (value < least || value > kMost) {
    throw InputError("{} must be from {} to {} MiB, not {}", flag, least, kMost, value);
  }
}

void check(const AllocatorOptions& options) {
  check_mib("--pool-first", options.first_mib, 1);
  check_mib("--pool-refill", options.refill_mib, 1);
  check_mib("--pool-limit", options.limit_mib, 0);
  const bool is_share = options.fraction >= 0 && options.fraction <= 1;
  if (!is_share) throw InputError("--pool-fraction must be from 0 to 1, not {}", options.fraction);
}

// Another allocator's host memory. It throws if there is no room, since that allocator knows why.
class UpstreamMemory final : public SystemMemory {
 public:
  UpstreamMemory(Allocator& upstream, SystemMemory& host) : upstream_(upstream), host_(host) {}

  size_t alignment() const override { return host_.alignment(); }
  Capacity capacity() const override { return host_.capacity(); }
  void fill(std::span<std::byte> memory, std::byte value) override { host_.fill(memory, value); }

  // Its one pool calls these under its lock.
  std::byte* allocate(size_t bytes) override {
    return chunks_.emplace_back(upstream_.allocate(Place::host(), bytes)).data();
  }
  void free(std::span<std::byte> memory) noexcept override {
    std::erase_if(chunks_, [&](const Buffer& chunk) { return chunk.data() == memory.data(); });
  }

 private:
  Allocator& upstream_;
  SystemMemory& host_;
  std::vector<Buffer> chunks_;
};

// A place that the allocator serves.
struct Site {
  Place place;
  Device* device = nullptr;
  bool sized = false;  // kernels work here, so the sizing options apply
  std::unique_ptr<Pool> owned;
  std::atomic<Pool*> pool = nullptr;  // `owned`, for those who do not hold the mutex
};

}  // namespace

struct Allocator::Pools {
  AllocatorOptions options;
  Tracer* tracer = nullptr;
  CpuDevice host;
  std::optional<UpstreamMemory> upstream;    // in place of the devices' memory
  std::vector<std::unique_ptr<Site>> sites;  // fixed after construction
  std::mutex making;

  void serve(Place place, Device& device, bool sized) {
    ensure(find(place) == nullptr, "two devices claim to be {}", place);
    sites.push_back(std::make_unique<Site>(place, &device, sized));
  }

  Site* find(Place place) const {
    for (const auto& site : sites) {
      if (site->place == place) return site.get();
    }
    return nullptr;
  }

  Pool& pool_of(Place place) {
    const Site* const site = find(place);
    Pool* const pool = site != nullptr ? site->pool.load() : nullptr;
    return pool != nullptr ? *pool : make_pool(place);
  }

  [[gnu::cold]] Pool& make_pool(Place place) {
    Site* const site = find(place);
    ensure(site != nullptr, "the allocator was given no device with {} memory", place);
    const std::scoped_lock lock(making);
    if (!site->owned) {
      Device& device = *site->device;
      SystemMemory& own = place == Place::pinned() ? device.pinned_memory() : device.memory();
      SystemMemory& memory = upstream ? *upstream : own;
      site->owned = std::make_unique<Pool>(place, memory, options, site->sized, tracer);
      site->pool = site->owned.get();
    }
    return *site->owned;
  }
};

Buffer::Buffer(Pool& pool, Place place, size_t bytes)
    : loan_(bytes > 0 ? pool.allocate(bytes) : Loan{}), size_(bytes), place_(place) {}

void Buffer::give_back() noexcept { loan_.pool->free(loan_); }

Allocator::Allocator(std::vector<Device*> devices, const AllocatorOptions& options, Tracer* tracer)
    : pools_(std::make_unique<Pools>(options, tracer)) {
  check(options);
  const bool cpu_computes =
      std::erase_if(devices, [](Device* device) { return device->place() == Place::host(); }) > 0;
  pools_->serve(Place::host(), pools_->host, cpu_computes || devices.empty());
  pools_->serve(Place::pinned(), devices.empty() ? pools_->host : *devices.front(), false);
  for (Device* device : devices) pools_->serve(device->place(), *device, true);
}

Allocator::Allocator(Allocator& upstream, int64_t chunk_mib) : pools_(std::make_unique<Pools>()) {
  const AllocatorOptions& given = upstream.pools_->options;
  pools_->options = {
      .first_mib = chunk_mib, .refill_mib = chunk_mib, .fill = given.fill, .system = given.system};
  check(pools_->options);
  pools_->upstream.emplace(upstream, pools_->host.memory());
  pools_->serve(Place::host(), pools_->host, true);
}

Allocator::~Allocator() = default;

Buffer Allocator::allocate(Place place, size_t bytes) {
  return {pools_->pool_of(place), place, bytes};
}

void Allocator::release() {
  for (const auto& site : pools_->sites) {
    if (Pool* const pool = site->pool) pool->release();
  }
}

MemoryUsage Allocator::usage(Place place) const {
  const Site* const site = pools_->find(place);
  const Pool* const pool = site != nullptr ? site->pool.load() : nullptr;
  return pool != nullptr ? pool->usage() : MemoryUsage{.place = place};
}

std::vector<MemoryUsage> Allocator::usage() const {
  std::vector<MemoryUsage> all;
  for (const auto& site : pools_->sites) {
    if (const Pool* const pool = site->pool) all.push_back(pool->usage());
  }
  return all;
}

}  // namespace spate
