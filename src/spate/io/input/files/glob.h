// Wildcards in paths, as a shell has them: *, ?, [a-z], {a,b}, and ** for any depth of folders.

#pragma once

#include <functional>
#include <optional>
#include <string>
#include <vector>

#include "spate/io/input/files/folder.h"

namespace spate::input {

struct Glob {
  std::string folder;   // the path or s3:// address before the first name with a wildcard
  std::string pattern;  // the rest

  // Nothing if the path has no wildcard.
  static std::optional<Glob> parse(std::string_view path);
};

using ListFolder = std::function<std::vector<FolderEntry>(const File& folder)>;

struct Matches {
  // In sorted order. A folder stands for all beneath it, so nothing comes twice.
  std::vector<FolderEntry> entries;
  std::vector<std::string> unmatched;  // of the patterns that the braces stand for
};

// A hidden name matches only a pattern that starts as it does.
Matches find_matches(const File& folder, const std::string& pattern,
                     const ListFolder& list = entries_of);

}  // namespace spate::input
