#include "spate/inference/http_server.h"

#include <boost/asio/any_completion_handler.hpp>
#include <boost/asio/as_tuple.hpp>
#include <boost/asio/co_spawn.hpp>
#include <boost/asio/detached.hpp>
#include <boost/asio/ip/tcp.hpp>
#include <boost/asio/ssl/context.hpp>
#include <boost/asio/ssl/stream.hpp>
#include <boost/asio/steady_timer.hpp>
#include <boost/asio/write.hpp>
#include <boost/beast/core/flat_buffer.hpp>
#include <boost/beast/http/basic_dynamic_body.hpp>
#include <boost/beast/http/parser.hpp>
#include <boost/beast/http/status.hpp>

#include <atomic>
#include <deque>
#include <list>
#include <thread>

#include "spate/base/text.h"
#include "spate/inference/json_reader.h"
#include "spate/inference/scheduling.h"

namespace spate::serving {
namespace {

namespace asio = boost::asio;
namespace http = boost::beast::http;
using asio::awaitable;
using asio::ip::tcp;
using boost::beast::flat_buffer;
using boost::system::error_code;
using RequestParser = http::request_parser<http::basic_dynamic_body<flat_buffer>>;
using Resume = asio::any_completion_handler<void(HttpResponse)>;
using namespace std::chrono_literals;

constexpr auto kNoThrow = asio::as_tuple(asio::deferred);
constexpr auto kSweepInterval = 100ms;

// What the loops share.
struct HttpContext {
  HttpHandler& handler;
  WorkQueue& queue;
  std::optional<asio::ssl::context> tls;
  std::atomic<int> connections = 0;
  std::atomic<size_t> buffered_bytes = 0;
};

// A connection is closed once its deadline has passed. One timer for a loop's sweep costs far less
// than one for each read.
struct Watched {
  tcp::socket socket;
  Clock::time_point deadline = Clock::now() + kTransferTime;
  bool idle = true;  // no request has begun
};

struct EventLoop {
  awaitable<void> sweep() {
    for (asio::steady_timer timer(io); !draining_since || !connections.empty();) {
      timer.expires_after(kSweepInterval);
      co_await timer.async_wait(kNoThrow);
      const Clock::time_point now = Clock::now();
      // A request may have been on its way when the server began to stop.
      const bool ends_idle = draining_since && now - *draining_since > 2 * kSweepInterval;
      for (auto& [socket, deadline, idle] : connections) {
        if (error_code ignored; now > deadline || (idle && ends_idle))
          std::ignore = socket.close(ignored);
      }
    }
  }

  // Once every connection that is ready has had its turn, so requests are answered together only if
  // they would have had to wait for each other.
  void answer_soon(const HttpRequest& request, Resume resume, HttpHandler& handler) {
    requests.push_back(request);
    waiting.push_back(std::move(resume));
    if (requests.size() > 1) return;
    asio::post(io, [this, &handler] {
      std::vector<HttpResponse> responses = handler.answer(std::exchange(requests, {}));
      for (size_t i = 0; Resume& next : std::exchange(waiting, {}))
        std::move(next)(std::move(responses[i++]));
    });
  }

  // These two outlive the coroutines that `io` holds.
  std::list<Watched> connections;
  std::optional<Clock::time_point> draining_since;
  asio::io_context io{1};
  std::vector<HttpRequest> requests;
  std::vector<Resume> waiting;  // for each
  std::jthread thread;
};

// A body's share of the memory for all bodies.
class BodyShare {
 public:
  explicit BodyShare(std::atomic<size_t>& all) : all_(all) {}
  BodyShare(const BodyShare&) = delete;
  BodyShare& operator=(const BodyShare&) = delete;
  ~BodyShare() { all_ -= own_; }

  void grow_to(size_t bytes) {
    if (bytes <= kUncountedBodyBytes + own_) return;
    const size_t more = bytes - kUncountedBodyBytes - own_;
    own_ += more;
    if (all_.fetch_add(more) + more > kMaxBufferedBytes) throw too_busy();
  }

 private:
  std::atomic<size_t>& all_;
  size_t own_ = 0;
};

Refusal refusal_for(const error_code& error) {
  if (error == http::error::body_limit) {
    return {Status::kTooLarge,
            "the request is larger than the limit of {}. Send fewer rows at a time.",
            format_bytes(kMaxRequestBytes)};
  }
  if (error == http::error::header_limit || error == http::error::buffer_overflow) {
    return {Status::kHeaderTooLarge, "the request's header is larger than the limit of {}.",
            format_bytes(kMaxHeaderBytes)};
  }
  return {Status::kBadRequest, "the request is not HTTP/1.1: {}.", error.message()};
}

HttpRequest head_of(const RequestParser::value_type& message) {
  const std::string_view target = message.target();
  return {.method = message.method_string(),
          .path = target.substr(0, target.find('?')),
          .authorization = message[http::field::authorization],
          .content_encoding = message[http::field::content_encoding],
          .json_bytes = message["Inference-Header-Content-Length"]};
}

std::string header_of(const HttpResponse& response, bool keep_alive) {
  const auto code = static_cast<unsigned>(response.status);
  std::string text =
      fmt::format("HTTP/1.1 {} {}\r\nContent-Type: {}\r\nContent-Length: {}\r\nConnection: {}\r\n",
                  code, std::string_view(http::obsolete_reason(http::int_to_status(code))),
                  response.content_type, response.body.size(), keep_alive ? "keep-alive" : "close");
  for (const auto& [name, value] : response.headers)
    text.append(name).append(": ").append(value).append("\r\n");
  return text.append("\r\n");
}

template <class Stream>
class Connection {
 public:
  Connection(Stream& stream, Watched& watched, EventLoop& loop, HttpContext& context)
      : stream_(stream), watched_(watched), loop_(loop), context_(context) {}

  awaitable<void> serve() {
    for (bool keep_alive = true; keep_alive;) {
      RequestParser parser;
      BodyShare share(context_.buffered_bytes);
      HttpRequest request;
      std::optional<HttpResponse> response;
      try {
        if (!co_await receive(parser, share, request)) co_return;
      } catch (const InputError& error) {
        response = context_.handler.refuse(request, error);
      }
      watched_.deadline = Clock::time_point::max();
      const bool is_whole = !response;
      if (is_whole) {
        response = co_await asio::async_initiate<void(HttpResponse)>(
            [&](Resume resume) { have_answered(request, std::move(resume)); }, asio::deferred);
      }

      keep_alive = is_whole && parser.keep_alive() && !loop_.draining_since;
      watched_.deadline = Clock::now() + kTransferTime;
      const std::string header = header_of(*response, keep_alive);
      if (request.method == "HEAD") response->body.clear();
      const std::array parts = {asio::buffer(header), asio::buffer(std::as_const(response->body))};
      if (std::get<0>(co_await asio::async_write(stream_, parts, kNoThrow))) co_return;
      if (!is_whole) co_await linger();
      watched_.deadline += kIdleTime;
      watched_.idle = true;
    }
  }

 private:
  // Returns false if the client has gone, or was too slow.
  awaitable<bool> receive(RequestParser& parser, BodyShare& share, HttpRequest& request) {
    parser.header_limit(kMaxHeaderBytes);
    parser.body_limit(kMaxRequestBytes);
    flat_buffer& body = parser.get().body();
    for (bool admitted = false, starved = buffer_.size() == 0; !parser.is_done();) {
      if (starved) {
        const size_t wanted = admitted ? kUncountedBodyBytes : 4 * kKiB;
        const auto [error, bytes] =
            co_await stream_.async_read_some(buffer_.prepare(wanted), kNoThrow);
        if (error) co_return false;
        buffer_.commit(bytes);
      }
      if (std::exchange(watched_.idle, false)) watched_.deadline = Clock::now() + kTransferTime;
      error_code error;
      buffer_.consume(parser.put(buffer_.data(), error));
      if (error && error != http::error::need_more) throw refusal_for(error);
      if (error && buffer_.size() > kMaxHeaderBytes)
        throw refusal_for(http::error::buffer_overflow);
      starved = error || buffer_.size() == 0;
      share.grow_to(body.capacity());
      if (!parser.is_header_done() || std::exchange(admitted, true)) continue;

      context_.handler.admit(request = head_of(parser.get()));
      if (boost::beast::iequals(parser.get()[http::field::expect], "100-continue")) {
        constexpr std::string_view kGoOn = "HTTP/1.1 100 Continue\r\n\r\n";
        co_await asio::async_write(stream_, asio::buffer(kGoOn), kNoThrow);
      }
    }
    std::memset(body.prepare(kJsonPadding).data(), 0, kJsonPadding);
    request.body = {static_cast<const char*>(body.cdata().data()), body.size()};
    request.arrived = Clock::now();
    co_return true;
  }

  void have_answered(const HttpRequest& request, Resume resume) {
    HttpHandler& handler = context_.handler;
    if (!handler.takes_long(request)) return loop_.answer_soon(request, std::move(resume), handler);
    // The connection may be gone as soon as this has been posted.
    const auto finish = [&io = loop_.io, shared = std::make_shared<Resume>(std::move(resume))](
                            HttpResponse response) {
      asio::post(io, [shared, given = std::move(response)]() mutable {
        std::move (*shared)(std::move(given));
      });
    };
    if (!context_.queue.try_post([&handler, request, finish] {
          finish(std::move(handler.answer({&request, 1}).front()));
        }))
      finish(handler.refuse(request, too_busy()));
  }

  // Closing a socket that has bytes unread resets it, and the client would lose the refusal.
  awaitable<void> linger() {
    watched_.deadline = Clock::now() + 2s;
    error_code error;
    std::ignore = watched_.socket.shutdown(tcp::socket::shutdown_send, error);
    buffer_.clear();
    while (!error)
      error = std::get<0>(
          co_await watched_.socket.async_read_some(buffer_.prepare(16 * kKiB), kNoThrow));
  }

  Stream& stream_;
  Watched& watched_;
  EventLoop& loop_;
  HttpContext& context_;
  flat_buffer buffer_;
};

awaitable<void> converse(Watched& watched, EventLoop& loop, HttpContext& context) {
  watched.socket.set_option(tcp::no_delay(true));
  if (!context.tls) co_return co_await Connection(watched.socket, watched, loop, context).serve();
  asio::ssl::stream<tcp::socket&> stream(watched.socket, *context.tls);
  co_await stream.async_handshake(asio::ssl::stream_base::server);
  co_await Connection(stream, watched, loop, context).serve();
}

std::optional<asio::ssl::context> tls_context(const Secrets& secrets) {
  using asio::ssl::context;
  if (secrets.certificate.empty()) return std::nullopt;
  context tls(context::tls_server);
  tls.set_options(context::default_workarounds | context::no_tlsv1 | context::no_tlsv1_1);
  tls.set_password_callback([](size_t, context::password_purpose) { return std::string(); });
  error_code error;
  std::ignore = tls.use_certificate_chain(asio::buffer(secrets.certificate), error);
  if (!error) std::ignore = tls.use_private_key(asio::buffer(secrets.key), context::pem, error);
  if (error || SSL_CTX_check_private_key(tls.native_handle()) != 1)
    throw InputError(
        "cannot use TLS. Check that --tls-key is the key of --tls-cert, with no password.");
  return tls;
}

}  // namespace

class HttpServer::Listener {
 public:
  Listener(Address listen, const Secrets& secrets, int threads, HttpHandler& handler,
           WorkQueue& queue)
      : address_(std::move(listen)),
        context_{handler, queue, tls_context(secrets)},
        loops_(threads) {
    try {
      const std::string& host = address_.host;
      const auto found =
          tcp::resolver(accepting_)
              .resolve(host.starts_with('[') ? host.substr(1, host.size() - 2) : host,
                       std::to_string(address_.port), tcp::resolver::numeric_service);
      // A client that tries only one of a name's addresses tries that of IPv4.
      const auto first = std::ranges::find_if(
          found, [](const auto& one) { return one.endpoint().address().is_v4(); });
      acceptor_.emplace(accepting_, (first != found.end() ? *first : *found.begin()).endpoint());
    } catch (const boost::system::system_error& error) {
      throw InputError(
          "cannot listen on {}: {}. Give --listen a free port on an address of this machine.",
          address_, error.code().message());
    }
    address_.port = acceptor_->local_endpoint().port();
    for (EventLoop& loop : loops_) {
      asio::co_spawn(loop.io, loop.sweep(), asio::detached);
      loop.thread = std::jthread([&loop] {
        schedule_for_requests();
        loop.io.run();
      });
    }
    asio::co_spawn(accepting_, accept(), asio::detached);
    thread_ = std::jthread([this] { accepting_.run(); });
  }

  Listener(const Listener&) = delete;
  Listener& operator=(const Listener&) = delete;

  ~Listener() {  // NOLINT(bugprone-exception-escape): posting fails only for want of memory
    asio::post(accepting_, [this] { acceptor_.reset(); });
    thread_.join();
    for (EventLoop& loop : loops_)
      asio::post(loop.io, [&loop] { loop.draining_since = Clock::now(); });
    for (EventLoop& loop : loops_) loop.thread.join();
  }

  const Address& address() const { return address_; }

 private:
  awaitable<void> accept() {
    asio::steady_timer pause(accepting_);
    for (size_t turn = 0; acceptor_; ++turn) {
      EventLoop& loop = loops_[turn % loops_.size()];
      auto [error, socket] = co_await acceptor_->async_accept(loop.io, kNoThrow);
      if (!error) {
        context_.connections < kMaxConnections ? hand_over(std::move(socket), loop)
                                               : turn_away(std::move(socket));
      } else if (acceptor_) {  // out of descriptors, for now
        pause.expires_after(kSweepInterval);
        co_await pause.async_wait(kNoThrow);
      }
    }
  }

  void hand_over(tcp::socket socket, EventLoop& loop) {
    ++context_.connections;
    asio::post(loop.io, [this, &loop, given = std::move(socket)]() mutable {
      const auto own = loop.connections.insert(loop.connections.end(), {std::move(given)});
      // Whatever goes wrong with a connection ends that one alone.
      asio::co_spawn(loop.io, converse(*own, loop, context_),
                     [this, &loop, own](const std::exception_ptr&) {
                       loop.connections.erase(own);
                       --context_.connections;
                     });
    });
  }

  // A new socket has room for so short an answer.
  void turn_away(tcp::socket socket) {
    const HttpResponse response = context_.handler.refuse(
        {}, Refusal(Status::kUnavailable,
                    "the server has its limit of {} connections. Try again shortly.",
                    format_count(kMaxConnections)));
    if (error_code ignored; !context_.tls)
      asio::write(socket, asio::buffer(header_of(response, false) + response.body), ignored);
  }

  Address address_;
  HttpContext context_;
  std::deque<EventLoop> loops_;
  asio::io_context accepting_{1};
  std::optional<tcp::acceptor> acceptor_;
  std::jthread thread_;
};

HttpServer::HttpServer(const Address& listen, const Secrets& secrets, int threads,
                       HttpHandler& handler, WorkQueue& queue)
    : listener_(std::make_unique<Listener>(listen, secrets, threads, handler, queue)) {}

HttpServer::~HttpServer() = default;

const Address& HttpServer::address() const { return listener_->address(); }

}  // namespace spate::serving
