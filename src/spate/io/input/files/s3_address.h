// The parts of s3://[ACCESS_KEY:SECRET@]BUCKET[/KEY][?OPTION=VALUE&...].

#pragma once

#include <string>
#include <string_view>

namespace spate::input {

struct S3Address {
  // The key is not read as part of a URI, so it may hold any character. Only "?name=" ends it.
  static S3Address parse(std::string_view address);
  // Where the options start, or the end. Any other question mark belongs to the key.
  static size_t find_query(std::string_view address);

  std::string path;        // BUCKET/KEY, with no slash at its end
  std::string bucket_uri;  // all but the key. It may hold credentials: never show it
};

}  // namespace spate::input
