// How a pool grows, gives up, and guards against misuse.

#include "spate/memory/pool.h"

#include <gmock/gmock.h>

#include <ctime>
#include <limits>
#include <ranges>
#include <thread>
#include <vector>

#include "spate/device/cpu/cpu_device.h"
#include "tests/memory/failing_new.h"
#include "tests/memory/fake_memory.h"

namespace spate {
namespace {

using testing::AllOf;
using testing::ElementsAre;
using testing::HasSubstr;
using testing::IsEmpty;
using testing::ThrowsMessage;

// Gives back what it still holds when it goes.
struct FakePool {
  explicit FakePool(const AllocatorOptions& options, size_t capacity = 4 * kGiB)
      : system(capacity), pool(Place::device(3), system, options, true, nullptr) {}
  ~FakePool() {
    for (const Loan& loan : held) pool.free(loan);
  }

  void hold(size_t bytes) { held.push_back(pool.allocate(bytes)); }

  std::vector<size_t> chunks_in_kib() const {
    std::vector<size_t> sizes;
    for (const size_t size : system.regions | std::views::values) sizes.push_back(size / kKiB);
    return sizes;
  }

  FakeMemory system;
  Pool pool;
  std::vector<Loan> held;
};

TEST(Pool, TakesNothingUntilAsked) {
  const FakePool fake({});
  EXPECT_THAT(fake.chunks_in_kib(), IsEmpty());
}

TEST(Pool, GrowsByTheFirstSizeAndThenTheRefillSize) {
  FakePool fake({.first_mib = 8, .refill_mib = 2});
  fake.hold(7 * kMiB);
  for (int i = 0; i < 7; ++i) fake.hold(kMiB / 2);
  EXPECT_THAT(fake.chunks_in_kib(), ElementsAre(8192, 2048, 2048));
}

TEST(Pool, EqualTensorsOfAnySizeWasteAtMostAQuarterAndAChunk) {
  for (size_t size = kMiB; size < 80 * kMiB; size += size / 20) {
    FakePool fake({});
    for (int i = 0; i < 30; ++i) fake.hold(size);
    const MemoryUsage usage = fake.pool.usage();
    EXPECT_LE(usage.reserved, usage.peak + usage.peak / 4 + 32 * kMiB) << size;
  }
}

TEST(Pool, ALargeTensorsChunkFitsALittleLargerOne) {
  FakePool fake({});
  fake.pool.free(fake.pool.allocate(64 * kMiB));
  fake.hold(67 * kMiB);
  EXPECT_THAT(fake.chunks_in_kib(), ElementsAre(68 * 1024));
}

TEST(Pool, AFirstChunkMayBeLargerThanSixteenRefills) {
  FakePool fake({.first_mib = 100, .refill_mib = 1});
  fake.pool.free(fake.pool.allocate(50 * kMiB));
  EXPECT_THAT(fake.chunks_in_kib(), ElementsAre(100 * 1024));
}

TEST(Pool, AFractionIsOfWhatIsFree) {
  FakePool fake({.fraction = 0.5}, 64 * kMiB);
  fake.hold(32 * kMiB);
  fake.hold(1);
  EXPECT_THAT(fake.chunks_in_kib(), ElementsAre(32 * 1024, 16 * 1024));
}

TEST(Pool, TakesASmallerChunkWhenTheDeviceIsNearlyFull) {
  FakePool fake({}, 5 * kMiB);
  fake.hold(kMiB);
  EXPECT_THAT(fake.chunks_in_kib(), ElementsAre(4096));
}

TEST(Pool, UnderALimitDefaultChunksAreAnEighthOfItAtMost) {
  const auto first_chunk_in_kib = [](const AllocatorOptions& options) {
    FakePool fake(options);
    fake.hold(1);
    return fake.chunks_in_kib().front();
  };
  EXPECT_EQ(first_chunk_in_kib({.limit_mib = 1}), 128);
  EXPECT_EQ(first_chunk_in_kib({.limit_mib = 120}), 15 * 1024);
  EXPECT_EQ(first_chunk_in_kib({.limit_mib = 1000}), 32 * 1024);
  EXPECT_EQ(first_chunk_in_kib({.first_mib = 120, .limit_mib = 120}), 120 * 1024);
}

TEST(Pool, ASmallTensorLeavesMostOfALimitToALargeOne) {
  FakePool fake({.limit_mib = 40});
  fake.hold(kKiB);
  EXPECT_NO_THROW(fake.hold(32 * kMiB));
}

TEST(Pool, UnderALimitSmallTensorsNeverTieUpALargeOnesChunk) {
  FakePool fake({.limit_mib = 40});
  for (size_t mib = 20; mib <= 32; mib += 4) {
    const Loan large = fake.pool.allocate(mib * kMiB);
    EXPECT_EQ(fake.pool.usage().used, mib * kMiB + fake.held.size() * kKiB);
    fake.pool.free(large);
    fake.hold(kKiB);
  }
  const auto calls = fake.pool.usage().system_allocations;
  fake.hold(31 * kMiB);
  EXPECT_EQ(fake.pool.usage().system_allocations, calls);
}

TEST(Pool, CountsSizesPastFourGiB) {
  FakePool fake({.first_mib = 20 * 1024}, 80 * kGiB);
  fake.hold(5 * kGiB + 1);
  EXPECT_EQ(fake.pool.usage().used, 5 * kGiB + 256);
  EXPECT_EQ(fake.pool.usage().largest_free, 15 * kGiB - 256);
}

TEST(Pool, OutOfMemoryGivesEveryFigure) {
  FakePool fake({.first_mib = 8}, 10 * kMiB);
  fake.hold(5 * kMiB);
  EXPECT_THAT([&] { fake.hold(4 * kMiB); },
              ThrowsMessage<OutOfMemory>(
                  AllOf(HasSubstr("out of device 3 memory"), HasSubstr("asked for 4.0 MiB"),
                        HasSubstr("5.0 MiB in use"), HasSubstr("8.0 MiB reserved"),
                        HasSubstr("largest free block of 3.0 MiB"),
                        HasSubstr("2.0 MiB free of 10.0 MiB"), HasSubstr("--batch-size"))));
}

TEST(Pool, OutOfMemoryNamesTheTableOnlyOnTheHost) {
  FakeMemory system;
  const auto message = [&](Place place) -> std::string {
    try {
      Pool(place, system, {.limit_mib = 1}, true, nullptr).allocate(2 * kMiB);
    } catch (const OutOfMemory& error) {
      return error.what();
    }
    return {};
  };
  EXPECT_THAT(message(Place::host()),
              AllOf(HasSubstr("--prefetch"), HasSubstr("--max-table-memory")));
  EXPECT_THAT(message(Place::device(0)),
              AllOf(HasSubstr("--prefetch"), testing::Not(HasSubstr("--max-table-memory"))));
}

TEST(Pool, OutOfMemorySaysWhenTheFreeMemoryIsInPieces) {
  FakePool fake({.first_mib = 3}, 3 * kMiB);
  const Loan low = fake.pool.allocate(kMiB);
  fake.hold(kMiB);
  fake.pool.free(low);
  EXPECT_THAT([&] { fake.hold(2 * kMiB); },
              ThrowsMessage<OutOfMemory>(AllOf(HasSubstr("in pieces"), HasSubstr("--allocator"))));
}

TEST(Pool, ASizeThatWouldOverflowIsOutOfMemory) {
  FakePool fake({});
  EXPECT_THROW(fake.hold(std::numeric_limits<size_t>::max()), OutOfMemory);
}

TEST(Pool, AFailedAllocationIsNotFilled) {
  for (const bool system : {false, true}) {
    FakePool fake({.fill = true, .system = system}, kMiB);
    EXPECT_THROW(fake.hold(2 * kMiB), OutOfMemory);
    EXPECT_EQ(fake.system.fills, 0);
    fake.hold(kMiB);
    EXPECT_EQ(fake.system.fills, 1);
  }
}

TEST(Pool, AFailedFillLeaksNothing) {
  FakePool fake({.fill = true});
  fake.system.fill_fails = true;
  EXPECT_THROW(fake.hold(100), DeviceError);
  EXPECT_EQ(fake.pool.usage().used, 0);
}

TEST(Pool, ADoubleFreeIsCaughtEvenOnceTheBlockIsLentAgain) {
  for (const bool lent_again : {false, true}) {
    FakePool fake({});
    const Loan stale = fake.pool.allocate(256);
    fake.pool.free(stale);
    if (lent_again) fake.hold(256);
    fake.pool.free(stale);
    EXPECT_EQ(fake.pool.usage().used, lent_again ? 256 : 0);
    EXPECT_THAT([&] { fake.hold(1); }, ThrowsMessage<UsageError>(HasSubstr("freed twice")));
  }
}

TEST(Pool, AForeignFreeIsCaught) {
  FakePool owner({});
  FakePool other({});
  owner.hold(256);
  other.hold(256);
  other.pool.free(owner.held.front());
  EXPECT_EQ(owner.pool.usage().used, 256);
  EXPECT_EQ(other.pool.usage().used, 256);
  EXPECT_THAT([&] { other.hold(1); }, ThrowsMessage<UsageError>(HasSubstr("did not lend")));
}

TEST(Pool, LosesNoBlockWhenItsBooksGetNoMemory) {
  HostMemory host;
  Pool pool(Place::host(), host, {.first_mib = 1, .refill_mib = 1}, true, nullptr);
  std::vector<Loan> held;
  held.reserve(200);
  int failures = 0;
  while (held.size() < 200) {
    try {
      const FailingNew failing(0);
      held.push_back(pool.allocate(100 * kKiB));
    } catch (const std::bad_alloc&) {
      ++failures;
      held.push_back(pool.allocate(100 * kKiB));
    }
  }
  EXPECT_GT(failures, 0);
  EXPECT_EQ(pool.usage().reserved, 20 * kMiB);
  for (const Loan& loan : held) pool.free(loan);
  pool.release();
  EXPECT_EQ(pool.usage().reserved, 0);
}

TEST(SpinLock, ALongWaitTakesLittleOfACore) {
  SpinLock lock;
  lock.lock();
  const std::jthread waiter([&] {
    lock.lock();
    lock.unlock();
  });
  const std::clock_t before = std::clock();
  std::this_thread::sleep_for(std::chrono::milliseconds(400));
  EXPECT_LT(std::clock() - before, CLOCKS_PER_SEC / 5);
  lock.unlock();
}

}  // namespace
}  // namespace spate
