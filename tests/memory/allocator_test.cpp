// The contract of allocator.h, on every device.

#include <sanitizer/asan_interface.h>

#include <array>
#include <cmath>
#include <latch>
#include <thread>

#include "spate/base/random.h"
#include "tests/device/devices.h"
#include "tests/device/recording.h"

namespace spate {
namespace {

using testing::AllOf;
using testing::Each;
using testing::ElementsAre;
using testing::HasSubstr;
using testing::IsEmpty;
using testing::ThrowsMessage;

class AllocatorContract : public DeviceTest {
 protected:
  Allocator make(const AllocatorOptions& options = {}, Tracer* tracer = nullptr) {
    return Allocator({&device()}, options, tracer);
  }
  Place here() { return device().place(); }
  std::array<Place, 3> places() { return {Place::host(), Place::pinned(), here()}; }

  size_t granule(Place place) {
    if (place == Place::host()) return 64;
    return place == here() ? 256 : std::max<size_t>(device().pinned_memory().alignment(), 64);
  }

  std::vector<std::byte> read(const Buffer& buffer) {
    std::vector<std::byte> bytes(buffer.size());
    compute().copy(buffer.bytes(), bytes);
    compute().synchronize();
    return bytes;
  }
};

TEST_P(AllocatorContract, SizesRoundToTheMinimumBlockNotToAPowerOfTwo) {
  for (const Place place : places()) {
    Allocator allocator = make();
    const size_t block = granule(place);
    const Buffer tiny = allocator.allocate(place, 1);
    const Buffer odd = allocator.allocate(place, 4 * block + 1);
    EXPECT_EQ(odd.size(), 4 * block + 1);
    EXPECT_EQ(odd.place(), place);
    EXPECT_EQ(reinterpret_cast<uintptr_t>(odd.data()) % block, 0);
    EXPECT_EQ(allocator.used(place), 6 * block);
  }
}

TEST_P(AllocatorContract, UseIsNeitherThePeakNorZeroWithOrWithoutThePool) {
  for (const bool system : {false, true}) {
    for (const Place place : places()) {
      Allocator allocator = make({.system = system});
      const Buffer kept = allocator.allocate(place, 1024);
      allocator.allocate(place, 4096);
      EXPECT_EQ(allocator.used(place), 1024);
      EXPECT_EQ(allocator.peak(place), 5120);
      EXPECT_EQ(allocator.usage(place).reserved, system ? 1024 : 32 * kMiB);
      EXPECT_EQ(allocator.usage(place).system_allocations, system ? 2 : 1);
    }
  }
}

TEST_P(AllocatorContract, APoolIsMadeOnFirstUseAndOnlyForADeviceThatIsThere) {
  Allocator allocator = make();
  EXPECT_EQ(allocator.used(here()), 0);
  EXPECT_THAT(allocator.usage(), IsEmpty());
  allocator.allocate(here(), 1);
  EXPECT_THAT([&] { allocator.allocate(Place::device(7), 1); },
              ThrowsMessage<UsageError>(HasSubstr("device 7")));
  EXPECT_THAT(allocator.usage(), ElementsAre(testing::Field(&MemoryUsage::place, here())));
}

TEST_P(AllocatorContract, ABufferMovesAndMayBeEmpty) {
  Buffer first = allocator().allocate(here(), 256);
  const size_t both = allocator().used(here()) + 512;
  Buffer second = allocator().allocate(here(), 512);
  std::byte* const data = second.data();
  first = std::move(second);
  EXPECT_EQ(first.data(), data);
  EXPECT_EQ(allocator().used(here()), both - 256);
  first = allocator().allocate(here(), 0);
  EXPECT_TRUE(first.bytes().empty());
  EXPECT_EQ(allocator().used(here()), both - 768);
}

TEST_P(AllocatorContract, ARepeatedStepAsksTheSystemForNothing) {
  Allocator allocator = make({.first_mib = 1, .refill_mib = 1});
  const auto step = [&] {
    std::vector<Buffer> buffers;
    for (size_t i = 1; i <= 20; ++i) buffers.push_back(allocator.allocate(here(), i * 30'000));
    return allocator.usage(here()).system_allocations;
  };
  for (int i = 0; i < 3; ++i) step();  // the best fits differ while chunks are still being added
  const int64_t warm = step();
  EXPECT_GT(warm, 1);
  for (int i = 0; i < 100; ++i) ASSERT_EQ(step(), warm);
}

TEST_P(AllocatorContract, ARequestAboveTheLargestChunkIsCountedAndNotKept) {
  Allocator allocator = make({.first_mib = 1, .refill_mib = 1});
  Buffer giant = allocator.allocate(here(), 17 * kMiB);
  EXPECT_EQ(allocator.used(here()), 17 * kMiB);
  giant = {};
  EXPECT_EQ(allocator.usage(here()).reserved, 0);
  EXPECT_EQ(allocator.usage(here()).peak_reserved, 17 * kMiB);
}

TEST_P(AllocatorContract, ReleaseHandsBackOnlyWhollyFreeChunks) {
  Allocator allocator = make({.first_mib = 1, .refill_mib = 2});
  const Buffer kept = allocator.allocate(here(), kMiB - 256);
  allocator.allocate(here(), 512);
  EXPECT_EQ(allocator.usage(here()).reserved, 3 * kMiB);
  allocator.release();
  EXPECT_EQ(allocator.usage(here()).reserved, kMiB);
}

TEST_P(AllocatorContract, TheLimitIsHardButFreeChunksGoFirst) {
  for (const bool system : {false, true}) {
    Allocator allocator = make({.first_mib = 2, .refill_mib = 2, .limit_mib = 3, .system = system});
    allocator.allocate(here(), 2 * kMiB);
    Buffer all = allocator.allocate(here(), 3 * kMiB);
    EXPECT_THAT([&] { allocator.allocate(here(), 1); },
                ThrowsMessage<OutOfMemory>(HasSubstr("Raise --pool-limit from 3 MiB")));
    EXPECT_EQ(allocator.usage(here()).peak_reserved, 3 * kMiB);
    all = {};
    EXPECT_NE(allocator.allocate(here(), 1).data(), nullptr);
  }
}

TEST_P(AllocatorContract, TheLimitLeavesPinnedMemoryAlone) {
  EXPECT_EQ(make({.limit_mib = 1}).allocate(Place::pinned(), 2 * kMiB).size(), 2 * kMiB);
}

TEST_P(AllocatorContract, MoreThanThereIsThrowsAndTheDeviceGoesOn) {
  if (here() == Place::host()) GTEST_SKIP() << "the system may overcommit the host's memory";
  Allocator allocator = make({.fill = true});
  EXPECT_THAT([&] { allocator.allocate(here(), 2 * device().memory().capacity().total); },
              ThrowsMessage<OutOfMemory>(AllOf(HasSubstr("device 0"), HasSubstr("free of"))));
  EXPECT_THAT(read(allocator.allocate(here(), 100)), Each(std::byte{0xEF}));
}

TEST_P(AllocatorContract, FillMarksMemoryThatIsLentAgain) {
  Allocator allocator = make({.fill = true});
  const std::vector<std::byte> zeros(1000);
  for (const Place place : places()) {
    for (int round = 0; round < 2; ++round) {
      const Buffer buffer = allocator.allocate(place, zeros.size());
      EXPECT_THAT(read(buffer), Each(std::byte{0xEF}));
      compute().copy(zeros, buffer.bytes());
      compute().synchronize();
    }
  }
}

TEST_P(AllocatorContract, TheTraceHasACounterForEachPlace) {
  Recording recording;
  Allocator allocator = make({}, recording.tracer());
  {
    const Buffer first = allocator.allocate(here(), 256);
    const Buffer second = allocator.allocate(here(), 512);
    allocator.allocate(Place::pinned(), 1024);
  }
  EXPECT_THAT(recording.counter(fmt::format("{} memory", here())), ElementsAre(256, 768, 256, 0));
  EXPECT_THAT(recording.counter(fmt::format("{} block", here())), ElementsAre(1, 2, 2, 1));
  EXPECT_THAT(recording.counter("pinned memory"), ElementsAre(1024, 0));
}

// ThreadSanitizer sees an unguarded first use or figure; without it, the counts go wrong.
TEST_P(AllocatorContract, ThreadsShareOnePoolFromItsFirstUse) {
  constexpr int kThreads = 4;
  Allocator allocator = make();
  std::latch start(kThreads);
  const auto churn = [&](uint64_t seed) {
    Random random(seed);
    std::array<Buffer, 8> buffers;
    start.arrive_and_wait();
    for (int i = 0; i < 2000; ++i) {
      buffers[random.below(buffers.size())] = allocator.allocate(here(), 1 + random.below(4096));
      const size_t used = allocator.used(here());
      ASSERT_GT(used, 0);
      ASSERT_GE(allocator.peak(here()), used);
    }
  };
  {
    std::vector<std::jthread> threads(kThreads);
    for (int i = 0; i < kThreads; ++i) threads[i] = std::jthread(churn, i);
  }
  const MemoryUsage usage = allocator.usage(here());
  EXPECT_EQ(usage.system_allocations, 1);
  EXPECT_EQ(usage.used, 0);
  EXPECT_EQ(usage.largest_free, usage.reserved);
}

INSTANTIATE_TEST_SUITE_P(On, AllocatorContract, all_devices(), device_name);

TEST(Allocator, EachDeviceHasAPoolOfItsOwn) {
  SimDevice first;
  SimDevice second({.index = 1}, nullptr, &first);
  Allocator allocator({&first, &second});
  const Buffer buffer = allocator.allocate(second.place(), 256);
  EXPECT_EQ(allocator.used(first.place()), 0);
  EXPECT_EQ(allocator.used(second.place()), 256);
  EXPECT_THROW(Allocator({&first, &first}), UsageError);
}

TEST(Allocator, ABadOptionIsNamed) {
  const auto expect_refused = [](const AllocatorOptions& options, const char* flag) {
    EXPECT_THAT([&] { Allocator({}, options); }, ThrowsMessage<InputError>(HasSubstr(flag)));
  };
  expect_refused({.first_mib = 0}, "--pool-first");
  expect_refused({.refill_mib = int64_t{1} << 50}, "--pool-refill");
  expect_refused({.fraction = 1.5}, "--pool-fraction");
  expect_refused({.fraction = std::nan("")}, "--pool-fraction");
  expect_refused({.limit_mib = -1}, "--pool-limit");
}

TEST(Allocator, AddressSanitizerSeesFreeMemoryAsPoisoned) {
#ifdef __SANITIZE_ADDRESS__
  Allocator allocator;
  Buffer buffer = allocator.allocate(Place::host(), 100);
  std::byte* const data = buffer.data();
  EXPECT_EQ(__asan_region_is_poisoned(data, 200), data + 100);
  EXPECT_TRUE(__asan_address_is_poisoned(data + kMiB));
  buffer = {};
  EXPECT_TRUE(__asan_address_is_poisoned(data));
#else
  GTEST_SKIP() << "this is not the asan build";
#endif
}

TEST(UpstreamTest, AnAllocatorOverAnotherTakesChunksWithinItsLimitAndGivesThemBack) {
  Allocator upstream({}, {.limit_mib = 8, .fill = true});
  {
    Allocator own(upstream, /*chunk_mib=*/1);
    for (int i = 0; i < 2; ++i) {
      const Buffer small = own.allocate(Place::host(), 100);
      EXPECT_THAT(small.bytes(), Each(std::byte{0xEF}));
      std::ranges::fill(small.bytes(), std::byte{0});
      EXPECT_EQ(own.used(Place::host()), 128);
      EXPECT_EQ(upstream.used(Place::host()), 1 << 20);
    }
    EXPECT_THAT([&] { own.allocate(Place::host(), 8 << 20); },
                ThrowsMessage<OutOfMemory>(HasSubstr("--pool-limit from 8 MiB")));
    EXPECT_EQ(own.allocate(Place::host(), 2 << 20).size(), 2 << 20);
  }
  EXPECT_EQ(upstream.used(Place::host()), 0);
}

}  // namespace
}  // namespace spate
