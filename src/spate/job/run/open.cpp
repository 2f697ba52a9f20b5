#include "spate/job/run/open.h"

#include <algorithm>

namespace spate {

Address address_of(std::string_view flag, const std::string& text) {
  if (const std::optional<Address> address = Address::parse(text)) return *address;
  throw InputError("{} takes HOST:PORT, such as 127.0.0.1:7070 or [::1]:7070, not {}.", flag,
                   quote(text));
}

std::unique_ptr<Servers> connect(const Options& options, Observer& observer,
                                 const std::stop_token& stop, const Server* embedded) {
  const ClientOptions client = {
      .security = options.security,
      .retries = {.seconds = options.peer_timeout},
      .piece_bytes = options.message_limit * kKiB,
      .stop = stop,
      .notify = [&observer](std::string_view sentence) { observer.notice(sentence); }};
  if (embedded != nullptr) return std::make_unique<Servers>(*embedded, client);
  std::vector<Address> addresses;
  for (const std::string& text : options.servers) {
    if (std::ranges::count(options.servers, text) > 1) {
      throw InputError("--servers names {} twice. Name each server once.", quote(text));
    }
    addresses.push_back(address_of("--servers", text));
  }
  return std::make_unique<Servers>(addresses, client);
}

}  // namespace spate
