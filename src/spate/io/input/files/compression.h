// Files that are compressed as a whole.

#pragma once

#include <filesystem>

#include "spate/io/input/files/file.h"

namespace spate::input {

// If the file that `read` gives is compressed, has `read` decompress it and returns true.
bool decompress_if_compressed(ByteReader& read, const File& file);

// As a.csv.gz has. Most codecs are told by a file's first bytes, so this is only a hint.
bool has_codec_extension(const std::filesystem::path& path);

}  // namespace spate::input
