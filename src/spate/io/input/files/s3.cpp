#include "spate/io/input/files/s3.h"

#include <arrow/filesystem/s3fs.h>
#include <arrow/io/interfaces.h>
#include <arrow/memory_pool.h>
#include <arrow/util/uri.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <cctype>
#include <cstdlib>
#include <tuple>

#include "spate/base/error.h"
#include "spate/io/input/files/readable.h"
#include "spate/io/input/files/s3_retry.h"

namespace spate::input {
namespace {

// As those of buckets and options are.
bool is_plain_name(std::string_view name) {
  return !name.empty() && std::ranges::all_of(name, [](unsigned char c) {
    return std::isalnum(c) != 0 || c == '-' || c == '.' || c == '_';
  });
}

bool starts_with_option(std::string_view text) {
  const size_t equals = text.find('=');
  return equals != std::string_view::npos && is_plain_name(text.substr(0, equals)) &&
         std::isalpha(static_cast<unsigned char>(text.front())) != 0;
}

// Each has one of Arrow's I/O threads, which start only when needed. At 30 ms a request, that is
// 2,000 requests a second; S3 serves 5,500 for a prefix.
constexpr int kConcurrentRequests = 64;

// The authorities that this machine trusts. Left alone, curl would look in the toolchain that built
// Spate, which a wheel does not have.
std::string trusted_certificates() {
  for (const char* variable : {"AWS_CA_BUNDLE", "SSL_CERT_FILE"}) {
    // NOLINTNEXTLINE(concurrency-mt-unsafe): none is being set
    const char* chosen = std::getenv(variable);
    if (chosen != nullptr && *chosen != '\0') return chosen;
  }
  for (const char* path : {"/etc/ssl/certs/ca-certificates.crt", "/etc/pki/tls/certs/ca-bundle.crt",
                           "/etc/ssl/ca-bundle.pem"}) {
    if (access(path, R_OK) == 0) return path;
  }
  return {};
}

// Arrow's own variable comes first, since a small store may need fewer.
arrow::Status allow_many_requests() {
  // NOLINTNEXTLINE(concurrency-mt-unsafe): none is being set
  if (std::getenv("ARROW_IO_THREADS") != nullptr) return arrow::Status::OK();
  return arrow::io::SetIOThreadPoolCapacity(
      std::max<int>(kConcurrentRequests, arrow::io::GetIOThreadPoolCapacity()));
}

void start_s3() {
  static const arrow::Status configured =
      arrow::fs::Initialize({trusted_certificates()}) & allow_many_requests();
  const arrow::Status started = configured & arrow::fs::EnsureS3Initialized();
  if (!started.ok()) throw IoError("cannot use S3: {}", started.message());
}

// Arrow reports an outage as it does a wrong key. This throws for the first, so that a failed
// status is always the user's to put right. It is a SubTreeFileSystem only to inherit the
// forwarding of all else.
class RetryingFileSystem final : public arrow::fs::SubTreeFileSystem {
 public:
  using Info = arrow::fs::FileInfo;
  using Opened = arrow::Result<std::shared_ptr<arrow::io::RandomAccessFile>>;

  RetryingFileSystem(std::shared_ptr<FileSystem> s3, std::shared_ptr<S3RetryPolicy> policy)
      : SubTreeFileSystem("", std::move(s3)), policy_(std::move(policy)) {}
  // Downloads that nobody wants may still be retrying.
  ~RetryingFileSystem() override { policy_->cancel(); }

  arrow::Result<Info> GetFileInfo(const std::string& path) override {
    return unless_ended(path, [&] { return base_fs_->GetFileInfo(path); });
  }
  arrow::Result<std::vector<Info>> GetFileInfo(const arrow::fs::FileSelector& select) override {
    return unless_ended(select.base_dir, [&] { return base_fs_->GetFileInfo(select); });
  }
  Opened OpenInputFile(const std::string& path) override {
    return unless_ended(path, [&] { return base_fs_->OpenInputFile(path); });
  }
  Opened OpenInputFile(const Info& info) override {
    return unless_ended(info.path(), [&] { return base_fs_->OpenInputFile(info); });
  }

 private:
  template <class Request>
  std::invoke_result_t<Request> unless_ended(const std::string& path, Request request) const {
    policy_->throw_if_ended(path);
    auto result = request();
    if (!result.ok()) policy_->throw_if_ended(path);
    return result;
  }

  std::shared_ptr<S3RetryPolicy> policy_;
};

// Given no region or endpoint, Arrow asks AWS for the bucket's region, through a client that takes
// no retry policy. Only its message tells what went wrong.
arrow::fs::S3Options options_for(const S3Address& address, S3RetryPolicy& policy) {
  constexpr std::array kTransient = {"NETWORK_CONNECTION", "SERVICE_UNAVAILABLE",
                                     "INTERNAL_FAILURE", "SLOW_DOWN"};
  for (int64_t retries = 0;; ++retries) {
    auto options = arrow::fs::S3Options::FromUri(address.bucket_uri);
    const auto* cause = std::ranges::find_if(
        kTransient, [&](const char* name) { return options.status().message().contains(name); });
    if (cause == kTransient.end()) return readable(std::move(options), "from S3");
    if (!policy.back_off(retries, *cause)) policy.throw_if_ended(address.path);
  }
}

std::shared_ptr<arrow::fs::FileSystem> connect_to_bucket(const S3Address& address,
                                                         std::shared_ptr<S3RetryPolicy> policy) {
  start_s3();
  arrow::fs::S3Options options = options_for(address, *policy);
  options.retry_strategy = policy;
  const arrow::io::IOContext context(arrow::system_memory_pool());
  return std::make_shared<RetryingFileSystem>(
      readable(arrow::fs::S3FileSystem::Make(options, context), "from S3"), std::move(policy));
}

// In a key, %20 may be a space that the user has encoded, or the three characters that Hive and
// Spark write. The store is asked, up to the last name with a % in it: what follows may be a
// pattern.
std::string decode_if_meant(const std::string& path, arrow::fs::FileSystem& system) {
  const std::string written = path.substr(0, path.find('/', path.rfind('%')));
  const std::string decoded = arrow::util::UriUnescape(written);
  // The SDK would cut a key short at a zero byte, and find others.
  if (decoded == written || decoded.contains('\0')) return path;
  // Without the right to list, asking for a key that is missing is an error.
  const auto exists = [&](const std::string& candidate) {
    const arrow::Result<arrow::fs::FileInfo> info = system.GetFileInfo(candidate);
    return info.ok() && info->type() != arrow::fs::FileType::NotFound;
  };
  return !exists(written) && exists(decoded) ? decoded + path.substr(written.size()) : path;
}

}  // namespace

size_t S3Address::find_query(std::string_view address) {
  for (size_t i = 0; i < address.size(); ++i) {
    if (address[i] == '?' && starts_with_option(address.substr(i + 1))) return i;
  }
  return address.size();
}

S3Address S3Address::parse(std::string_view address) {
  address.remove_prefix(std::string_view("s3://").size());
  const std::string_view query = address.substr(find_query(address));
  address.remove_suffix(query.size());
  while (address.ends_with('/')) address.remove_suffix(1);

  const std::string_view authority = address.substr(0, address.find('/'));
  const std::string_view bucket = authority.substr(authority.rfind('@') + 1);
  const std::string_view slash_and_key = address.substr(authority.size());
  S3Address parsed{.path = fmt::format("{}{}", bucket, slash_and_key),
                   .bucket_uri = fmt::format("s3://{}{}", authority, query)};

  // A slash in a secret ends the authority early, so no part of this address is safe to quote.
  if (!is_plain_name(bucket) || !arrow::util::Uri::FromString(parsed.bucket_uri).ok()) {
    throw InputError(
        "an s3:// address is not of the form s3://BUCKET/KEY. If it has credentials or options, "
        "percent-encode them: a slash is %2F");
  }
  return parsed;
}

File locate_in_s3(const std::string& address, const std::stop_token& stop, const Notify& notify) {
  const S3Address parsed = S3Address::parse(address);
  File file;
  file.system = connect_to_bucket(parsed, std::make_shared<S3RetryPolicy>(stop, notify));
  file.path = decode_if_meant(parsed.path, *file.system);
  file.name = "s3://" + file.path;
  return file;
}

}  // namespace spate::input

// The program is ending, and could do nothing about a failure.
void spate::close_s3() {
  if (arrow::fs::IsS3Initialized()) std::ignore = arrow::fs::EnsureS3Finalized();
}
