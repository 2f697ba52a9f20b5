// Why a request gets no answer, as a status of HTTP that gRPC has a code for too.

#pragma once

#include <exception>
#include <utility>

#include "spate/base/error.h"

namespace spate::serving {

enum class Status {
  kOk = 200,
  kBadRequest = 400,
  kUnauthorized = 401,
  kNotFound = 404,
  kMethodNotAllowed = 405,
  kTooLarge = 413,
  kUnsupportedEncoding = 415,
  kHeaderTooLarge = 431,
  kInternalError = 500,
  kUnavailable = 503,
};

// Any other InputError is a bad request.
class Refusal : public InputError {
 public:
  template <class... Args>
  Refusal(Status status, fmt::format_string<Args...> message, Args&&... args)
      : InputError(message, std::forward<Args>(args)...), status_(status) {}

  Status status() const { return status_; }

 private:
  Status status_;
};

inline Refusal too_busy() {
  return {Status::kUnavailable, "the server has too many requests waiting. Try again shortly."};
}

inline Status status_of(const std::exception& error) {
  if (const auto* refusal = dynamic_cast<const Refusal*>(&error)) return refusal->status();
  return dynamic_cast<const InputError*>(&error) != nullptr ? Status::kBadRequest
                                                            : Status::kInternalError;
}

}  // namespace spate::serving
