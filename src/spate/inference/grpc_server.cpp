#include "spate/inference/grpc_server.h"

#include <grpcpp/grpcpp.h>

#include <ranges>

#include "inference.grpc.pb.h"
#include "spate/base/text.h"
#include "spate/base/trace.h"
#include "spate/rpc/credentials.h"
#include "spate/rpc/fork_check.h"

namespace spate::serving {
namespace {

namespace wire = ::inference;
using Call = grpc::CallbackServerContext;
using Reactor = grpc::ServerUnaryReactor;

grpc::StatusCode code_of(Status status) {
  switch (status) {
    case Status::kUnauthorized:
      return grpc::UNAUTHENTICATED;
    case Status::kNotFound:
      return grpc::NOT_FOUND;
    case Status::kTooLarge:
      return grpc::RESOURCE_EXHAUSTED;
    case Status::kUnavailable:
      return grpc::UNAVAILABLE;
    case Status::kInternalError:
      return grpc::INTERNAL;
    default:
      return grpc::INVALID_ARGUMENT;
  }
}

void describe_tensor(const TensorSpec& spec, wire::Tensor& tensor) {
  tensor.set_name(spec.name);
  tensor.set_datatype(spec.datatype);
  tensor.mutable_shape()->Add(spec.shape.begin(), spec.shape.end());
}

InferRequest tensors_of(const wire::InferCall& call, RequestRows& rows) {
  if (!call.raw_inputs().empty() && call.raw_inputs_size() != call.inputs_size()) {
    throw InputError("the request has {}, and raw contents for {}.",
                     counted(call.inputs_size(), "input"), call.raw_inputs_size());
  }
  require_few_inputs(call.inputs_size());
  InferRequest request;
  int64_t typed_values = 0;
  for (const auto& [i, tensor] : std::views::enumerate(call.inputs())) {
    InputTensor& input = request.inputs.emplace_back(TensorSpec{
        tensor.name(), tensor.datatype(), {tensor.shape().begin(), tensor.shape().end()}});
    if (!call.raw_inputs().empty()) input.add_raw(call.raw_inputs(static_cast<int>(i)), rows);
    const auto add = [&](const auto&... lists) {
      require_few_values(typed_values += (tensor.contents().strings_size() + ... + lists.size()));
      (std::ranges::for_each(lists, [&](auto number) { input.add(number, rows); }), ...);
    };
    const wire::Contents& typed = tensor.contents();
    add(typed.bools(), typed.ints(), typed.int64s(), typed.uints(), typed.uint64s(), typed.floats(),
        typed.doubles());
    input.values.insert(input.values.end(), typed.strings().begin(), typed.strings().end());
  }
  for (const wire::InferCall::Output& output : call.outputs())
    request.outputs.push_back(output.name());
  return request;
}

}  // namespace

class GrpcServer::Calls final : public wire::GRPCInferenceService::CallbackService {
 public:
  Calls(Address listen, InferenceService& service, WorkQueue& queue)
      : address_(std::move(listen)), service_(service), queue_(queue) {
    constexpr int kCallsOnAConnection = 128;
    const auto milliseconds = [](std::chrono::milliseconds time) {
      return static_cast<int>(time.count());
    };
    rpc::refuse_inherited_grpc();
    grpc::ServerBuilder builder;
    builder.RegisterService(this);
    builder.SetMaxReceiveMessageSize(kMaxRequestBytes);
    builder.SetResourceQuota(grpc::ResourceQuota().Resize(kMaxBufferedBytes));
    builder.AddChannelArgument(GRPC_ARG_ALLOW_REUSEPORT, 0);
    builder.AddChannelArgument(GRPC_ARG_MAX_CONCURRENT_STREAMS, kCallsOnAConnection);
    builder.AddChannelArgument(GRPC_ARG_MAX_ALLOWED_INCOMING_CONNECTIONS, kMaxConnections);
    builder.AddChannelArgument(GRPC_ARG_SERVER_HANDSHAKE_TIMEOUT_MS, milliseconds(kTransferTime));
    builder.AddChannelArgument(GRPC_ARG_MAX_CONNECTION_IDLE_MS, milliseconds(kIdleTime));
    const std::string asked = format_as(address_);
    builder.AddListeningPort(asked, rpc::server_credentials(service.secrets()), &address_.port);
    server_ = builder.BuildAndStart();
    if (!server_)
      throw InputError(
          "cannot listen on {}. Give --grpc a free port on an address of this machine.", asked);
  }

  ~Calls() override { server_->Shutdown(std::chrono::system_clock::now() + kTransferTime); }

  const Address& address() const { return address_; }

 private:
  Reactor* ServerLive(Call* call, const wire::Nothing* /*request*/, wire::Yes* reply) override {
    return finish(call, [&] { reply->set_yes(true); });
  }

  Reactor* ServerReady(Call* call, const wire::Nothing* /*request*/, wire::Yes* reply) override {
    return finish(call, [&] { reply->set_yes(service_.slot().current() != nullptr); });
  }

  Reactor* ModelReady(Call* call, const wire::ModelName* request, wire::Yes* reply) override {
    return finish(call, [&] {
      authorize(*call);
      if (request->name() != service_.name() || !service_.slot().current()) return;
      service_.require_model(request->name(), request->version());
      reply->set_yes(true);
    });
  }

  Reactor* ServerMetadata(Call* call, const wire::Nothing* /*request*/,
                          wire::ServerMetadataReply* reply) override {
    return finish(call, [&] {
      authorize(*call);
      reply->set_name("spate");
      reply->set_version(SPATE_VERSION);
    });
  }

  Reactor* ModelMetadata(Call* call, const wire::ModelName* request,
                         wire::ModelMetadataReply* reply) override {
    return finish(call, [&] {
      authorize(*call);
      service_.require_model(request->name(), request->version());
      const auto model = service_.model();
      reply->set_name(service_.name());
      reply->add_versions(model->digest());
      reply->set_platform("spate");
      for (const TensorSpec& spec : inputs_of(*model)) describe_tensor(spec, *reply->add_inputs());
      for (const TensorSpec& spec : outputs_of(*model))
        describe_tensor(spec, *reply->add_outputs());
    });
  }

  // gRPC's own threads must not wait, so every such call goes through the queue.
  Reactor* ModelInfer(Call* call, const wire::InferCall* request,
                      wire::InferReply* reply) override {
    Reactor* reactor = call->DefaultReactor();
    const size_t bytes = request->SpaceUsedLong();
    const auto work = [=, this, arrived = Clock::now()] {
      const grpc::Status status =
          attempt([&] { infer(*request, bytes, *reply); }, Endpoint::kGrpcInfer);
      if (status.ok())
        service_.metrics().count_request(Endpoint::kGrpcInfer, Status::kOk, seconds_since(arrived));
      queued_bytes_ -= bytes;
      reactor->Finish(status);
    };
    const auto enqueue = [&] {
      authorize(*call);
      const size_t queued = queued_bytes_ += bytes;
      if (queued <= kMaxBufferedBytes && queue_.try_post(work)) return;
      queued_bytes_ -= bytes;
      throw too_busy();
    };
    if (const grpc::Status status = attempt(enqueue, Endpoint::kGrpcInfer); !status.ok())
      reactor->Finish(status);
    return reactor;
  }

  void infer(const wire::InferCall& request, size_t bytes, wire::InferReply& reply) {
    service_.require_model(request.model_name(), request.model_version());
    service_.with_scratch(bytes, [&](Scratch& scratch) {
      reply.set_model_name(service_.name());
      reply.set_model_version(scratch.rows.model().digest());
      reply.set_id(request.id());
      for (const OutputTensor& output :
           service_.infer(scratch.rows, tensors_of(request, scratch.rows))) {
        describe_tensor(output.spec, *reply.add_outputs());
        reply.add_raw_outputs(output.raw());
      }
    });
  }

  void authorize(const Call& call) const { service_.authorize(rpc::authorization_of(call)); }

  grpc::Status attempt(FunctionRef<void()> work, Endpoint endpoint) {
    try {
      work();
      return grpc::Status::OK;
    } catch (const std::exception& error) {
      service_.metrics().count_request(endpoint, status_of(error), 0);
      return {code_of(status_of(error)), error.what()};
    }
  }

  Reactor* finish(Call* call, FunctionRef<void()> work) {
    Reactor* reactor = call->DefaultReactor();
    reactor->Finish(attempt(work, Endpoint::kOther));
    return reactor;
  }

  Address address_;
  InferenceService& service_;
  WorkQueue& queue_;
  std::atomic<size_t> queued_bytes_ = 0;
  std::unique_ptr<grpc::Server> server_;
};

GrpcServer::GrpcServer(const Address& listen, InferenceService& service, WorkQueue& queue)
    : calls_(std::make_unique<Calls>(listen, service, queue)) {}

GrpcServer::~GrpcServer() = default;

const Address& GrpcServer::address() const { return calls_->address(); }

}  // namespace spate::serving
