// gRPC's threads stay with the parent of a fork, and its poller and sockets are shared with it. A
// child that used them would wait for ever, and take the parent's answers.

#pragma once

#include <grpc/grpc.h>
#include <unistd.h>

#include <atomic>

#include "spate/base/error.h"

namespace spate::rpc {

// Call it before making a channel or a server.
inline void refuse_inherited_grpc() {
  static std::atomic<pid_t> owner = 0;
  if (owner != 0 && owner != getpid() && grpc_is_initialized() != 0) {
    throw InputError(
        "this process was forked while its parent was using gRPC, so it can neither reach nor run "
        "a server. Start it with multiprocessing's \"spawn\" method, or fork before that.");
  }
  owner = getpid();
}

}  // namespace spate::rpc
