#include "cli/cluster.h"

#include <unistd.h>

#include <bit>
#include <cerrno>
#include <condition_variable>
#include <cstdio>
#include <cstdlib>
#include <filesystem>
#include <mutex>
#include <system_error>
#include <thread>

#include "spate/base/error.h"
#include "spate/base/escape.h"

namespace spate::cli {
namespace {

using Seconds = std::chrono::duration<double>;

void complain(std::string_view message) {
  std::ignore = std::fprintf(stderr, "spate: %s\n", escape_controls(message).c_str());
}

// Ends the process unless it is destroyed in time. MPI cannot be asked to give up starting or
// stopping, and the launcher ends the other ranks.
std::jthread deadline(double seconds, const char* what) {
  return std::jthread([=](const std::stop_token& in_time) {
    std::mutex mutex;
    std::unique_lock lock(mutex);
    std::condition_variable_any().wait_for(lock, in_time, Seconds(seconds), [] { return false; });
    if (in_time.stop_requested()) return;
    complain(
        fmt::format("not every rank has {} within {} s. Check that all run spate and can reach "
                    "each other, or raise --peer-timeout.",
                    what, seconds));
    std::_Exit(1);
  });
}

}  // namespace

void hand_over_to_mpi(char** arguments) {
  if (!launched_as_rank()) return;
  std::error_code error;
  const std::filesystem::path self = std::filesystem::read_symlink("/proc/self/exe", error);
  const std::filesystem::path with_mpi = self.parent_path() / "spate-mpi";
  if (error || self == with_mpi) return;
  execv(with_mpi.c_str(), arguments);
  const int cause = errno;
  if (cause == ENOENT) return;  // joining the ranks will say that MPI is not built in
  complain(
      fmt::format("cannot run {}: {}", with_mpi.string(), std::system_category().message(cause)));
  std::_Exit(1);
}

void Cluster::join(double timeout_seconds) {
  if (!launched_as_rank()) return;
  timeout_ = timeout_seconds;
  const std::jthread limit = deadline(2 * timeout_, "started");
  world_ = MpiWorld::start(timeout_);
}

void Cluster::finish() {
  if (!world_) return;
  world_->barrier();
  const std::jthread limit = deadline(2 * timeout_, "stopped");
  world_->finish();
}

int Cluster::fail(const std::exception& error, int status) {
  if (!world_) {
    complain(error.what());
    return status;
  }
  // The ranks agree to be interrupted, and some may still be at the checkpoint.
  if (dynamic_cast<const Interrupted*>(&error) == nullptr) world_->tell_failure(error);
  // All now have the message. The first that can speaks, and ends the others before their turn.
  std::this_thread::sleep_for(Seconds(3 * std::bit_width<unsigned>(world_->rank().index)));
  complain(error.what());
  world_->abort(status);
  return status;
}

}  // namespace spate::cli
