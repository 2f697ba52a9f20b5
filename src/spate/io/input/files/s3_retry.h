// When a request to S3 is tried again: exponential backoff with jitter, and a circuit breaker.
//
// The AWS SDK says which failures are transient: 5xx, throttling, resets, timeouts and bodies that
// are cut short. Once one request has used up its attempts no other is retried, or each of those
// that were queued behind it would wait out the same outage.

#pragma once

#include <arrow/filesystem/s3fs.h>

#include <condition_variable>
#include <cstdint>
#include <mutex>
#include <optional>
#include <stop_token>
#include <string>
#include <string_view>

#include "spate/base/text.h"

namespace spate::input {

// Thread-safe.
class S3RetryPolicy final : public arrow::fs::S3RetryStrategy {
 public:
  // A request gets AWS_MAX_ATTEMPTS attempts, or by default enough for about five minutes.
  S3RetryPolicy(std::stop_token stop, Notify notify);

  // After a transient failure: waits, and returns whether to try again.
  bool back_off(int64_t retries, std::string_view cause);
  // Throws Interrupted or Unavailable, if requests are no longer retried for that reason.
  void throw_if_ended(std::string_view path) const;
  // Ends all waits. From then on nobody is notified.
  void cancel();

  bool ShouldRetry(const AWSErrorDetail& error, int64_t retries) override;
  // back_off() has waited already, since a stop request could not cut the SDK's own sleep short.
  int64_t CalculateDelayBeforeNextRetry(const AWSErrorDetail& /*error*/,
                                        int64_t /*retries*/) override {
    return 0;
  }

 private:
  const int64_t max_attempts_;
  const std::stop_token stop_;
  const Notify notify_;

  mutable std::mutex mutex_;
  std::condition_variable_any ended_;
  std::optional<std::string> gave_up_on_;  // the last failure of the request that ran out
  bool cancelled_ = false;
};

}  // namespace spate::input
