#include "spate/rpc/server.h"

#include <grpcpp/grpcpp.h>
#include <grpcpp/health_check_service_interface.h>

#include <mutex>

#include "spate/rpc/calls.h"
#include "spate/rpc/credentials.h"
#include "spate/rpc/fork_check.h"
#include "spate/rpc/service.h"

namespace spate {
namespace {

// These bound the memory that requests can take.
constexpr int kMostThreads = 128;
constexpr size_t kMostBufferBytes = 1 * kGiB;

}  // namespace

struct Server::Parts {
  Parts(const ServerOptions& options, TaskPool& pool, Notify notify)
      : address(options.listen),
        secrets(address ? Secrets::of_server(options.security, *address) : Secrets()),
        service(options, secrets, pool, std::move(notify)) {}

  // Calls in hand get a moment to end.
  void stop_serving() const {
    if (server) server->Shutdown(std::chrono::system_clock::now() + std::chrono::seconds(1));
  }

  std::optional<Address> address;
  Secrets secrets;
  rpc::Service service;
  std::unique_ptr<grpc::Server> server;
};

Server::Server(const ServerOptions& options, TaskPool& pool, Notify notify)
    : parts_(std::make_unique<Parts>(options, pool, std::move(notify))) {
  rpc::refuse_inherited_grpc();
  grpc::ServerBuilder builder;
  builder.RegisterService(&parts_->service);
  builder.SetMaxReceiveMessageSize(rpc::kLargestMessage);
  builder.SetResourceQuota(
      grpc::ResourceQuota().SetMaxThreads(kMostThreads).Resize(kMostBufferBytes));
  // Otherwise threads would come and go with each burst of calls.
  builder.SetSyncServerOption(grpc::ServerBuilder::MAX_POLLERS, kMostThreads / 4);
  // Two servers on one port would each get some of the calls.
  builder.AddChannelArgument(GRPC_ARG_ALLOW_REUSEPORT, 0);
  builder.AddChannelArgument(GRPC_ARG_HTTP2_MIN_RECV_PING_INTERVAL_WITHOUT_DATA_MS, 1000);

  std::optional<Address>& address = parts_->address;
  if (address) {
    builder.AddListeningPort(format_as(*address), rpc::server_credentials(parts_->secrets),
                             &address->port);
  }
  static std::mutex starting;
  const std::scoped_lock lock(starting);
  // gRPC has only a switch for the whole process, which a server reads as it starts.
  const bool had_health_checks = grpc::DefaultHealthCheckServiceEnabled();
  grpc::EnableDefaultHealthCheckService(true);
  parts_->server = builder.BuildAndStart();
  grpc::EnableDefaultHealthCheckService(had_health_checks);
  if (!parts_->server) {
    throw InputError(
        "cannot listen on {}. Check that the port is free and that the address is this "
        "machine's{}.",
        options.listen.value_or(Address()),
        parts_->secrets.key.empty() ? "" : ", and that --tls-key is the key of --tls-cert");
  }
  parts_->server->GetHealthCheckService()->SetServingStatus(v1::Server::service_full_name(), true);
}

Server::~Server() { parts_->stop_serving(); }

const std::optional<Address>& Server::address() const { return parts_->address; }

std::shared_ptr<grpc::Channel> Server::channel() const {
  return parts_->server->InProcessChannel(rpc::channel_arguments());
}

void Server::stop() {
  parts_->stop_serving();
  parts_->service.save_now();
}

}  // namespace spate
