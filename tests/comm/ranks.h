// Runs a test on several ranks: as threads of this process or, under mpirun, as its processes.

#pragma once

#include <vector>

#include "spate/comm/communicator.h"

namespace spate::test {

using RankBody = FunctionRef<void(Communicator&)>;

// Once on 2 ranks and once on 3; or under mpirun, on those that it started.
void on_ranks(RankBody body);
// On that many threads, whatever started the process.
void on_threads(int count, RankBody body);

// Set under mpirun.
inline Communicator* launched_ranks = nullptr;

}  // namespace spate::test
