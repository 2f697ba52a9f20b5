// Tells what a file is by its first bytes.

#pragma once

#include <string>
#include <string_view>

#include "spate/io/input/files/file.h"

namespace spate::input {

// Enough of the first bytes to hold any magic number. `read` will still give them.
std::string peek(ByteReader& read);

// A ? in `magic` stands for any byte.
bool has_magic(std::string_view start, std::string_view magic);

// Whether a file that starts so is Parquet, ORC or Arrow IPC.
bool is_columnar(std::string_view start);

// Throws if a file that starts so is in a well-known format that Spate does not read. The message
// names the format, and says what to do.
void refuse_unsupported_format(std::string_view start, const File& file);

}  // namespace spate::input
