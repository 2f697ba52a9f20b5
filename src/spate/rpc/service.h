// The server's side of each call: it checks the token, unpacks the request, and turns exceptions
// into statuses. Private to this folder.

#pragma once

#include <spate.grpc.pb.h>

#include "spate/rpc/checkpointer.h"

namespace spate::rpc {

class Service final : public v1::Server::Service {
 public:
  // The secrets and the pool must outlive it.
  Service(const ServerOptions& options, const Secrets& secrets, TaskPool& pool, Notify notify);

  void save_now() { checkpointer_.save_now(); }

// Each call of spate.proto, and the method that answers it.
#define SPATE_CALL(Name, method, Request, Reply)                                                \
 public:                                                                                        \
  grpc::Status Name(grpc::ServerContext* context, const v1::Request* request, v1::Reply* reply) \
      override {                                                                                \
    return answer(*context, [&] { *reply = method(*request); });                                \
  }                                                                                             \
                                                                                                \
 private:                                                                                       \
  v1::Reply method(const v1::Request& request)

  SPATE_CALL(Inspect, inspect, InspectRequest, InspectReply);
  SPATE_CALL(Create, create, CreateRequest, Done);
  SPATE_CALL(Load, load, LoadRequest, Done);
  SPATE_CALL(Pull, pull, PullRequest, PullReply);
  SPATE_CALL(Push, push, PushRequest, PushReply);
  SPATE_CALL(PullDense, pull_dense, PullDenseRequest, DenseReply);
  SPATE_CALL(PushDense, push_dense, PushDenseRequest, DenseReply);
  SPATE_CALL(Confirm, confirm, ConfirmRequest, ConfirmReply);
  SPATE_CALL(Release, release, Caller, Done);
  SPATE_CALL(Save, save, SaveRequest, SaveReply);
  SPATE_CALL(SetAside, set_aside, SetAsideRequest, Done);
  SPATE_CALL(Rewind, rewind, RewindRequest, Done);
  SPATE_CALL(List, list, ListRequest, Listing);
  SPATE_CALL(Read, read, ReadRequest, ReadReply);
  SPATE_CALL(ReadTensor, read_tensor, ReadTensorRequest, Tensor);
  SPATE_CALL(Join, join, JoinRequest, QueueReply);
  SPATE_CALL(Take, take, TakeRequest, QueueReply);
  SPATE_CALL(Renew, renew, RenewRequest, QueueReply);
  SPATE_CALL(Finish, finish, FinishRequest, QueueReply);
  SPATE_CALL(Leave, leave, Caller, QueueReply);
#undef SPATE_CALL

  grpc::Status answer(const grpc::ServerContext& context, FunctionRef<void()> handle) const;
  std::shared_ptr<HostedJob> job_of(const v1::Caller& caller);
  std::shared_ptr<HostedJob> job_of(const v1::Caller& caller, int64_t attempt);
  v1::QueueReply on_queue(const v1::Caller& caller, bool changes,
                          FunctionRef<void(Coordinator&, v1::QueueReply&)> use);

  const Secrets& secrets_;
  const Notify notify_;
  ShardRuntime runtime_;
  Roster roster_{Clock::now()};
  JobSlot slot_{runtime_, roster_};
  Checkpointer checkpointer_;
};

}  // namespace spate::rpc
