// The Open Inference Protocol over gRPC.

#pragma once

#include <memory>

#include "spate/inference/service.h"
#include "spate/inference/work_queue.h"

namespace spate::serving {

class GrpcServer {
 public:
  // It listens at once, and throws InputError if it cannot. The service and the queue must outlive
  // it.
  GrpcServer(const Address& listen, InferenceService& service, WorkQueue& queue);
  // Takes no more calls, and waits for those that have begun.
  ~GrpcServer();

  // With the port that it got.
  const Address& address() const;

 private:
  class Calls;
  std::unique_ptr<Calls> calls_;
};

}  // namespace spate::serving
