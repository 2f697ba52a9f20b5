// Objects in S3, or in a store that speaks its protocol.

#pragma once

#include <stop_token>
#include <string>
#include <string_view>

#include "spate/base/text.h"
#include "spate/io/input/files/file.h"

namespace spate::input {

// The parts of s3://[ACCESS_KEY:SECRET@]BUCKET[/KEY][?OPTION=VALUE&...].
struct S3Address {
  // The key is not read as part of a URI, so it may hold any character. Only "?name=" ends it.
  static S3Address parse(std::string_view address);
  // Where the options start, or the end. Any other question mark belongs to the key.
  static size_t find_query(std::string_view address);

  std::string path;        // BUCKET/KEY, with no slash at its end
  std::string bucket_uri;  // all but the key. It may hold credentials: never show it
};

// The object or prefix at an s3:// address. It may not exist, and has no size yet. The key is taken
// as it is written, unless only its percent-decoded form exists.
//
// Its file system retries requests that fail, and tells `notify`. Once it has given up or been
// stopped, looking up or opening any path throws Unavailable or Interrupted.
File locate_in_s3(const std::string& address, const std::stop_token& stop, const Notify& notify);

}  // namespace spate::input
