// Text in another encoding, as UTF-8.

#pragma once

#include <string>

#include "spate/io/input/files/file.h"

namespace spate::input {

ByteReader transcode(ByteReader source, const std::string& encoding, const std::string& file_name);

}  // namespace spate::input
