// The serve command.

#include "spate/inference/folder_watcher.h"
#include "spate/inference/grpc_server.h"
#include "spate/inference/http_routes.h"
#include "spate/job/commands.h"
#include "spate/job/run/open.h"

namespace spate {

void serve_model(const std::string& model, const Settings& settings, Observer& observer) {
  using namespace serving;
  const Options options = settings.options();
  const Address http_address = address_of("--listen", options.http);
  const auto grpc_address =
      options.grpc.empty() ? std::nullopt : std::optional(address_of("--grpc", options.grpc));
  const Address& exposed =
      grpc_address && http_address.is_loopback() ? *grpc_address : http_address;
  InferenceService service(model, Secrets::of_server(options.security, exposed));
  FolderWatcher watcher(service, std::bind_front(&Observer::status, &observer),
                        std::bind_front(&Observer::notice, &observer));
  watcher.load_first(observer.stop_token());

  const int threads = options.threads.value_or(available_cores());
  HttpRoutes routes(service);
  WorkQueue queue(threads);
  const HttpServer http(http_address, service.secrets(), threads, routes, queue);
  std::optional<GrpcServer> grpc;
  if (grpc_address) grpc.emplace(*grpc_address, service, queue);
  observer.status(fmt::format(
      "Listening on {}://{}{}", service.secrets().certificate.empty() ? "http" : "https",
      http.address(), grpc ? fmt::format(", and for gRPC on {}", grpc->address()) : ""));
  watcher.follow(observer.stop_token());
}

}  // namespace spate
