// Objects in S3, or in a store that speaks its protocol.

#pragma once

#include <stop_token>
#include <string>

#include "spate/base/text.h"
#include "spate/io/input/files/file.h"

namespace spate::input {

// The object or prefix at an s3:// address. It may not exist, and has no size yet. The key is taken
// as it is written, unless only its percent-decoded form exists.
//
// Its file system retries requests that fail, and tells `notify`. Once it has given up or been
// stopped, looking up or opening any path throws Unavailable or Interrupted.
File locate_in_s3(const std::string& address, const std::stop_token& stop, const Notify& notify);

}  // namespace spate::input
