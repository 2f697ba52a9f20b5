// A server's secrets, in the terms of gRPC.

#pragma once

#include <grpcpp/security/server_credentials.h>
#include <grpcpp/server_context.h>

#include <memory>
#include <string_view>

#include "spate/rpc/security.h"

namespace spate::rpc {

inline std::shared_ptr<grpc::ServerCredentials> server_credentials(const Secrets& secrets) {
  if (secrets.certificate.empty()) return grpc::InsecureServerCredentials();
  grpc::SslServerCredentialsOptions tls;
  tls.pem_key_cert_pairs.push_back({secrets.key, secrets.certificate});
  return grpc::SslServerCredentials(tls);
}

// For Secrets::admits().
inline std::string_view authorization_of(const grpc::ServerContextBase& call) {
  const auto found = call.client_metadata().find("authorization");
  if (found == call.client_metadata().end()) return {};
  return {found->second.data(), found->second.size()};
}

}  // namespace spate::rpc
