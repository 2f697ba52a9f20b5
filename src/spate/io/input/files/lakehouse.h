// Refuses Delta Lake, Iceberg and Hudi tables. Their folders keep the files of rows that have been
// deleted or rewritten, and only the table's log says which files count.

#pragma once

#include <filesystem>
#include <map>
#include <span>
#include <string>

#include "spate/io/input/files/folder.h"

namespace spate::input {

class LakehouseGuard {
 public:
  // Spares the requests that would ask about a folder which has been listed anyway.
  void note_listing(const File& folder, std::span<const FolderEntry> entries);
  // Says which table the folder is or lies in, and why that matters. Or "", if none.
  std::string describe(const File& folder);
  // Throws if there is one.
  void check(const File& folder);

 private:
  // Of each folder that has been looked at: what describe() says if it is a table's root, or "".
  std::map<std::filesystem::path, std::string> roots_;
};

}  // namespace spate::input
