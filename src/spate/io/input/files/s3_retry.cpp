#include "spate/io/input/files/s3_retry.h"

#include <algorithm>
#include <array>
#include <charconv>
#include <chrono>
#include <cmath>
#include <cstdlib>
#include <random>

#include "spate/base/error.h"
#include "spate/data/reader.h"

namespace spate::input {
namespace {

constexpr int64_t kDefaultAttempts = 30;
constexpr int64_t kQuietRetries = 2;  // the odd failure is normal, and not worth a notice

int64_t attempts_allowed() {
  // NOLINTNEXTLINE(concurrency-mt-unsafe): none is being set
  const char* given = std::getenv("AWS_MAX_ATTEMPTS");
  const std::string_view text = given != nullptr ? given : "";
  if (text.empty()) return kDefaultAttempts;
  int64_t attempts = 0;
  if (std::from_chars(text.begin(), text.end(), attempts).ptr != text.end() || attempts < 1) {
    throw InputError("AWS_MAX_ATTEMPTS is {}. Set it to a whole number, 1 or more", quote(text));
  }
  return attempts;
}

// Between half and all of min(0.1 * 2^retries, 20) seconds, so that requests that failed together
// do not come back together.
std::chrono::duration<double> backoff_delay(int64_t retries) {
  const double longest = std::min(0.1 * std::exp2(retries), 20.0);
  std::random_device entropy;
  return std::chrono::duration<double>(
      std::uniform_real_distribution(longest / 2, longest)(entropy));
}

bool is_transient(const arrow::fs::S3RetryStrategy::AWSErrorDetail& error) {
  // The SDK would retry whatever curl reports, but waiting mends no bad URL (1, 3), untrusted
  // certificate (60) or unreadable CA bundle (77).
  for (const int code : {1, 3, 60, 77}) {
    if (error.message.starts_with(fmt::format("curlCode: {},", code))) return false;
  }
  // It knows only AWS's names for being busy, and not those of other stores.
  constexpr std::array kBusy = {"TooManyRequests", "SlowDownRead", "XMinioServerNotInitialized"};
  return error.should_retry || std::ranges::contains(kBusy, error.exception_name);
}

// An error has a name only if it came with a body, which the answer to HEAD never has.
std::string cause_of(const arrow::fs::S3RetryStrategy::AWSErrorDetail& error) {
  if (!error.exception_name.empty()) return error.exception_name;
  return error.message.starts_with("curlCode") ? error.message : "the server is busy or down";
}

}  // namespace

S3RetryPolicy::S3RetryPolicy(std::stop_token stop, Notify notify)
    : max_attempts_(attempts_allowed()), stop_(std::move(stop)), notify_(std::move(notify)) {}

bool S3RetryPolicy::back_off(int64_t retries, std::string_view cause) {
  std::unique_lock lock(mutex_);
  const auto ended = [&] { return gave_up_on_ || cancelled_ || stop_.stop_requested(); };
  if (ended()) return false;
  if (retries + 1 >= max_attempts_) {
    gave_up_on_ = cause;
    ended_.notify_all();
    return false;
  }
  if (retries == kQuietRetries && notify_) {
    notify_(fmt::format("S3 is failing ({}). Each request is tried up to {} times", cause,
                        max_attempts_));
  }
  return !ended_.wait_for(lock, stop_, backoff_delay(retries), ended);
}

void S3RetryPolicy::throw_if_ended(std::string_view path) const {
  throw_if_stopped(stop_);
  const std::scoped_lock lock(mutex_);
  if (!gave_up_on_) return;
  throw Unavailable(
      "gave up on s3://{} after {} ({}). Run again once S3 answers, or raise AWS_MAX_ATTEMPTS",
      path, counted(max_attempts_, "attempt"), *gave_up_on_);
}

void S3RetryPolicy::cancel() {
  const std::scoped_lock lock(mutex_);
  cancelled_ = true;
  ended_.notify_all();
}

bool S3RetryPolicy::ShouldRetry(const AWSErrorDetail& error, int64_t retries) {
  return is_transient(error) && back_off(retries, cause_of(error));
}

}  // namespace spate::input
