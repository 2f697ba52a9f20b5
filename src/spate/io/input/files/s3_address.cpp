#include "spate/io/input/files/s3_address.h"

#include <arrow/util/uri.h>

#include <algorithm>
#include <cctype>

#include "spate/base/error.h"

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

}  // namespace spate::input
