// The ranks that mpirun or srun started, as a Communicator over Open MPI.

#pragma once

#include <exception>
#include <memory>

#include "spate/comm/communicator.h"
#include "spate/mpi/launcher.h"

namespace spate {

// A process may make one, once.
class MpiWorld : public Communicator {
 public:
  // Starts MPI. That waits for every rank, with no deadline of its own. From then on, a rank that
  // gives no sign of life for `timeout_seconds` fails the job.
  // A build without MPI gives null to a launcher's only task, and throws InputError to any other.
  static std::unique_ptr<MpiWorld> start(double timeout_seconds);

  // How a job ends well. Every rank calls it, after a barrier, since this too has no deadline.
  virtual void finish() = 0;

  // How it ends badly: this makes the other ranks' waits throw the same kind of error, unless it
  // came from them. Then the process says why and calls abort(), which ends them all.
  virtual void tell_failure(const std::exception& error) noexcept = 0;
  virtual void abort(int status) noexcept = 0;
};

}  // namespace spate
