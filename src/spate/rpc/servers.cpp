#include "spate/rpc/servers.h"

#include <random>

#include "spate/rpc/calls.h"
#include "spate/rpc/fork_check.h"

namespace spate {
namespace {

std::vector<rpc::Link> links_to(const std::vector<Address>& addresses,
                                const ClientOptions& options) {
  rpc::refuse_inherited_grpc();
  std::vector<rpc::Link> links;
  for (const Address& address : addresses) {
    Secrets secrets = Secrets::of_client(options.security, address);
    const auto credentials = secrets.authority.empty()
                                 ? grpc::InsecureChannelCredentials()
                                 : grpc::SslCredentials({.pem_root_certs = secrets.authority});
    // With the scheme, no host's name can be taken for one.
    const auto connect = [=, target = fmt::format("dns:///{}", address),
                          retries = options.retries] {
      return grpc::CreateCustomChannel(target, credentials, rpc::channel_arguments(retries));
    };
    links.push_back({format_as(address), std::move(secrets), connect});
  }
  return links;
}

std::vector<rpc::Link> link_to(const Server& embedded) {
  std::vector<rpc::Link> links;
  links.push_back({"in this process", {}, [channel = embedded.channel()] { return channel; }});
  return links;
}

}  // namespace

Servers::Servers(const std::vector<Address>& addresses, const ClientOptions& options)
    : calls_(std::make_unique<rpc::Calls>(links_to(addresses, options), options)) {}

Servers::Servers(const Server& embedded, const ClientOptions& options)
    : calls_(std::make_unique<rpc::Calls>(link_to(embedded), options)) {}

Servers::~Servers() = default;

int Servers::count() const { return calls_->servers(); }
const ClientOptions& Servers::options() const { return calls_->options(); }
void Servers::set_job(uint64_t job) { calls_->set_job(job); }
uint64_t Servers::job() const { return calls_->caller(0).job(); }

ServerStatus Servers::inspect(int server) const {
  const auto reply = calls_->call(server, &rpc::Stub::AsyncInspect, v1::InspectRequest());
  ServerStatus status = {.address = calls_->name(server),
                         .steps = reply.steps(),
                         .table_rows = reply.table_rows(),
                         .table_bytes = reply.table_bytes(),
                         .memory_bytes = reply.memory_bytes(),
                         .max_memory_bytes = reply.max_memory_bytes(),
                         .rates = {reply.requests_per_second(), reply.keys_pulled_per_second(),
                                   reply.keys_pushed_per_second()}};
  if (reply.has_server()) status.part = Part{reply.server(), reply.servers()};
  if (reply.has_saved_steps()) status.saved_steps = reply.saved_steps();
  if (reply.has_standing()) status.job_status = rpc::value_of(reply.standing());
  for (const auto& worker : reply.workers()) {
    status.workers.push_back({worker.name(), worker.seconds_silent(), worker.requests()});
  }
  return status;
}

Terms Servers::open_terms() const {
  rpc::Round round(&rpc::Stub::AsyncInspect);
  round.add(0);
  Terms terms;
  if (calls_->try_once(round, rpc::Wait::kOnePeriod).front()) return terms;
  for (const v1::Term& term : round.entries.front().reply.terms())
    terms.emplace_back(term.name(), term.value());
  return terms;
}

bool Servers::confirm(Sender& sender, Sender::Sequences since,
                      std::optional<int64_t> window) const {
  rpc::Round round(&rpc::Stub::AsyncConfirm);
  for (int server = 0; server < count(); ++server) {
    v1::ConfirmRequest& request = round.add(server);
    *request.mutable_last() = rpc::last_stamp(sender, server);
    request.set_since(since[server]);
    if (window) request.set_window(*window);
  }
  calls_->run(round);
  return std::ranges::all_of(round.entries, [](const auto& entry) { return entry.reply.whole(); });
}

uint64_t random_id() {
  std::random_device entropy;
  return std::uniform_int_distribution<uint64_t>(1)(entropy);
}

}  // namespace spate
