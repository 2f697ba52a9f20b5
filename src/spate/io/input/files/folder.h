// What a folder holds, on a local disk or in S3.

#pragma once

#include <filesystem>
#include <string>
#include <string_view>
#include <vector>

#include "spate/io/input/files/file.h"

namespace spate::input {

struct FolderEntry {
  // The last is a pipe, a device or a broken link.
  enum class Type { kFile, kFolder, kOther };

  File file;
  std::string base_name;
  Type type = Type::kFile;

  bool is_folder() const { return type == Type::kFolder; }
  // By Hadoop's convention: a name that starts with a dot, or with _ unless it is a partition.
  bool is_hidden() const;
};

// In sorted order, and not those of its subfolders.
std::vector<FolderEntry> entries_of(const File& folder);

// It need not exist.
File file_in(const File& folder, std::string_view name);

// Without links, if it exists.
std::filesystem::path resolved(const std::filesystem::path& path);

}  // namespace spate::input
