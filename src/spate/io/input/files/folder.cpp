#include "spate/io/input/files/folder.h"

#include <arrow/filesystem/filesystem.h>

#include <algorithm>

#include "spate/base/error.h"
#include "spate/io/input/files/readable.h"

namespace spate::input {

bool FolderEntry::is_hidden() const {
  return base_name.starts_with('.') ||
         (base_name.starts_with('_') && !(is_folder() && base_name.contains('=')));
}

std::vector<FolderEntry> entries_of(const File& folder) {
  arrow::fs::FileSelector selector;
  selector.base_dir = folder.path;
  std::vector<FolderEntry> entries;
  for (const auto& info : readable(folder.system->GetFileInfo(selector), folder.name)) {
    // Arrow lists the prefix a// as a, which would hold itself, and it opens no key beneath it.
    if (info.path() == folder.path || info.path().ends_with('/')) {
      throw InputError("{} has keys with // in them, which cannot be read. Rename those objects",
                       folder.name);
    }
    using enum FolderEntry::Type;
    const auto type = info.IsFile() ? kFile : info.IsDirectory() ? kFolder : kOther;
    entries.push_back({file_in(folder, info.base_name()), info.base_name(), type});
    entries.back().file.size = info.size();
  }
  std::ranges::sort(entries, {}, &FolderEntry::base_name);
  return entries;
}

File file_in(const File& folder, std::string_view name) {
  const auto join = [&](const std::string& above) {
    return fmt::format("{}{}{}", above, above.ends_with('/') ? "" : "/", name);
  };
  return {join(folder.name), join(folder.path), folder.system};
}

std::filesystem::path resolved(const std::filesystem::path& path) {
  std::error_code error;
  const std::filesystem::path real = std::filesystem::canonical(path, error);
  return error ? path : real;
}

}  // namespace spate::input
