// Starts and stops MPI round the tests.

#include <gtest/gtest.h>

#include "spate/mpi/mpi_world.h"
#include "tests/comm/ranks.h"

namespace spate::test {
namespace {

class UnderMpi final : public testing::Environment {
 public:
  void SetUp() override {
    ASSERT_TRUE(launched_as_rank());
    world_ = MpiWorld::start(120);
    launched_ranks = world_.get();
  }
  void TearDown() override {
    world_->barrier();
    world_->finish();
  }

 private:
  std::unique_ptr<MpiWorld> world_;
};

// NOLINTNEXTLINE(bugprone-throwing-static-initialization)
const auto* const kEnvironment = testing::AddGlobalTestEnvironment(new UnderMpi);

}  // namespace
}  // namespace spate::test
