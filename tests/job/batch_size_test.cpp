#include "spate/job/run/batch_size.h"

#include <gtest/gtest.h>

namespace spate {
namespace {

TEST(BatchSizeTest, GrowsWithTheThreadsOnlyWhileAPassKeepsItsSteps) {
  EXPECT_EQ(default_batch_size(0, 64), 32);
  EXPECT_EQ(default_batch_size(30'000, 64), 256);
  EXPECT_EQ(default_batch_size(819'199, 64), 1024);
  EXPECT_EQ(default_batch_size(819'200, 64), 2048);
  EXPECT_EQ(default_batch_size(std::nullopt, 64), 1024);
  EXPECT_EQ(default_batch_size(1'000'000'000, 7), 1024);
  EXPECT_EQ(default_batch_size(1'000'000'000, 24), 4096);
  EXPECT_EQ(default_batch_size(1'000'000'000, 1000), 16'384);
}

TEST(BatchSizeTest, AResumedRunCanFindEveryDefaultAgain) {
  for (int64_t rows = 1; rows < 100'000'000; rows *= 3) {
    for (int64_t threads = 1; threads < 200; threads += 5) {
      const int64_t size = default_batch_size(rows, threads);
      ASSERT_EQ(default_batch_size(rows, threads_for_batch(size)), size) << rows << " " << threads;
    }
  }
}

}  // namespace
}  // namespace spate
