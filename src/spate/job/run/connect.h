// Reaches the servers that a command was given.

#pragma once

#include "spate/config/options.h"
#include "spate/job/observer.h"
#include "spate/rpc/servers.h"

namespace spate {

// Throws InputError unless the text is HOST:PORT.
Address address_of(std::string_view flag, const std::string& text);

// Those of --servers or else, if there is one, the embedded server. It makes no call yet.
std::unique_ptr<Servers> connect(const Options& options, Observer& observer,
                                 const std::stop_token& stop, const Server* embedded = nullptr);

}  // namespace spate
