// A file that gets its real name only once it is whole and on the disk. So neither a reader nor a
// loss of power ever finds part of it there.

#pragma once

#include <filesystem>
#include <string>
#include <string_view>

#include "spate/io/model/file.h"

namespace spate {

// The folder must outlive it. Failures are IoErrors.
class Draft {
 public:
  // Creates the file under a temporary name, in place of any that a killed process left.
  Draft(Folder& folder, std::string name);
  Draft(const Draft&) = delete;
  Draft& operator=(const Draft&) = delete;
  // Removes it, unless it was committed.
  ~Draft();

  File& file() { return file_; }

  // Syncs the file, renames it, and syncs the folder.
  void commit(const std::string& name);

 private:
  Folder& folder_;
  std::string name_;
  File file_;
  bool committed_ = false;
};

// Throws InputError unless a draft could be committed at that path. The message calls it `name`.
void require_writable_file(const std::filesystem::path& path, std::string_view name);

}  // namespace spate
