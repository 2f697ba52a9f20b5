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

}  // namespace
}  // namespace spate
