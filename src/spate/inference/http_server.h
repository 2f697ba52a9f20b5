// HTTP/1.1, with or without TLS, on Boost.Beast. It knows nothing of models.
//
// Each thread has an event loop and a share of the connections, so a client that is slow costs
// only its buffers. It holds the limits on connections, sizes and times.

#pragma once

#include <memory>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "spate/base/trace.h"
#include "spate/inference/refusal.h"
#include "spate/inference/work_queue.h"
#include "spate/rpc/security.h"

namespace spate::serving {

struct HttpRequest {
  std::string_view method;
  std::string_view path;  // without any query
  std::string_view authorization;
  std::string_view content_encoding;
  std::string_view json_bytes;  // Inference-Header-Content-Length
  std::string_view body;        // kJsonPadding bytes follow it
  Clock::time_point arrived;
};

struct HttpResponse {
  Status status = Status::kOk;
  std::string body;
  std::string_view content_type = "application/json";
  std::vector<std::pair<std::string_view, std::string>> headers;
};

// Thread-safe.
class HttpHandler {
 public:
  virtual ~HttpHandler() = default;

  // Of a request whose body has not been read. It throws a Refusal to save reading that.
  virtual void admit(const HttpRequest& head) = 0;
  // Whether it is to go through the queue.
  virtual bool takes_long(const HttpRequest& request) = 0;
  // These two do not throw. The first gets the short requests that have arrived together.
  virtual std::vector<HttpResponse> answer(std::span<const HttpRequest> requests) = 0;
  virtual HttpResponse refuse(const HttpRequest& request, const std::exception& error) = 0;
};

class HttpServer {
 public:
  // It listens at once, and throws InputError if it cannot. The handler and the queue must outlive
  // it.
  HttpServer(const Address& listen, const Secrets& secrets, int threads, HttpHandler& handler,
             WorkQueue& queue);
  // Takes no more connections, and waits for the requests that have begun.
  ~HttpServer();

  // With the port that it got.
  const Address& address() const;

 private:
  class Listener;
  std::unique_ptr<Listener> listener_;
};

}  // namespace spate::serving
