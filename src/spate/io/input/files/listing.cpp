#include "spate/io/input/files/listing.h"

#include <arrow/filesystem/localfs.h>
#include <fmt/ranges.h>
#include <fnmatch.h>
#include <sys/stat.h>

#include <algorithm>
#include <array>
#include <deque>
#include <filesystem>
#include <map>
#include <set>

#include "spate/base/error.h"
#include "spate/base/text.h"
#include "spate/io/input/arrow/frame_source.h"
#include "spate/io/input/files/glob.h"
#include "spate/io/input/files/lakehouse.h"
#include "spate/io/input/files/partitions.h"
#include "spate/io/input/files/readable.h"
#include "spate/io/input/files/s3.h"

namespace spate::input {
namespace {

File locate(const std::string& path, const std::stop_token& stop, const Notify& notify) {
  if (path.starts_with("s3://")) return locate_in_s3(path, stop, notify);
  if (path.starts_with("kafka://")) {
    throw InputError("{} has no end, so only train can read it, and as its only input",
                     quote(path));
  }
  if (path.contains("://")) {
    throw InputError("cannot read {}: give a local path or an s3:// address", quote(path));
  }
  return {path, path, std::make_shared<arrow::fs::LocalFileSystem>()};
}

using Path = std::filesystem::path;

// What all the names of a local file or folder have in common. Some mounts make up their inode
// numbers, so those are trusted only for hard links.
std::string identity_of(const File& file) {
  struct stat status = {};
  if (stat(file.path.c_str(), &status) == 0 && S_ISREG(status.st_mode) && status.st_nlink > 1)
    return fmt::format("inode {} {}", status.st_dev, status.st_ino);
  return resolved(file.path);
}

bool goes_through_link(const Path& path) {
  std::error_code error;
  return resolved(path) / "" != std::filesystem::absolute(path, error).lexically_normal() / "";
}

bool leads_back_up(const Path& link) {
  const Path target = resolved(link);
  return std::ranges::mismatch(target, resolved(link.parent_path())).in1 == target.end();
}

// What people and tools leave beside data. Any other file may be data, so it is read.
bool is_sidecar(const FolderEntry& entry) {
  constexpr std::array kPatterns = {
      "readme",         "readme.*",       "license",    "license.*",     "*.md",
      "*.html",         "*.pdf",          "*.py",       "*.ipynb",       "*.sh",
      "*.sql",          "*.crc",          "*.md5",      "*.sha256",      "*.pbtxt",
      "*.avsc",         "*.yaml",         "*.yml",      "*.toml",        "*manifest",
      "*manifest.json", "*-manifest.csv", "*.metadata", "metadata.json", "schema.json",
      "*_$folder$",     "*._COPYING_"};
  return !entry.is_folder() && std::ranges::any_of(kPatterns, [&](const char* pattern) {
    return fnmatch(pattern, entry.base_name.c_str(), FNM_CASEFOLD) == 0;
  });
}

arrow::fs::FileInfo info_of(const File& file) {
  return readable(file.system->GetFileInfo(file.path), file.name);
}

File folder_of(const File& file) {
  const Path path = file.is_local() ? std::filesystem::absolute(file.path) : Path(file.path);
  return {.path = path.parent_path(), .system = file.system};
}

// A failure means no: a pattern may be longer than any name can be.
bool is_present(const File& file) {
  const auto info = file.system->GetFileInfo(file.path);
  return info.ok() && info->type() != arrow::fs::FileType::NotFound;
}

// Links wait until all else is listed, so that they add only what has no other name.
class Listing {
 public:
  void add_as_is(const File& file) { given_.push_back({.root = file, .files = {file}}); }

  void add_path(File file) {
    const arrow::fs::FileInfo info = info_of(file);
    if (info.type() == arrow::fs::FileType::NotFound) {
      throw InputError("{} does not exist. Check the path", file.name);
    }
    if (!info.IsFile() && !info.IsDirectory()) return add_as_is({file.name, file.path});
    if (info.IsFile()) file.size = info.size();
    // They may be the current files, or all that a shell found for a pattern.
    if (info.IsFile() && file.is_local()) {
      const std::string table = lakehouse_.describe(folder_of(file));
      if (!table.empty()) notices_.insert(table + ". Name only its current files");
    }
    given_.push_back({.root = file, .if_empty = fmt::format("the folder {} has no", file.name)});
    start_at({given_.size() - 1, file, info.IsDirectory()});
  }

  void add_glob(const File& folder, const std::string& pattern) {
    const File literal = file_in(folder, pattern);
    if (is_present(literal)) return add_path(literal);
    given_.push_back(
        {.root = folder, .if_empty = fmt::format("the pattern {} matches no", literal.name)});
    if (!info_of(folder).IsDirectory()) return;
    const size_t given = given_.size() - 1;
    const Matches matches = find_matches(folder, pattern, std::bind_front(&Listing::list, this));
    if (!matches.entries.empty() && !matches.unmatched.empty())
      notices_.insert(
          fmt::format("nothing matches {} of {}", quote_some(matches.unmatched), literal.name));
    for (const FolderEntry& match : matches.entries) {
      if (!admit(given, match)) continue;
      if (!match.is_folder()) lakehouse_.check(folder_of(match.file));
      start_at({given, match.file, match.is_folder()});
    }
  }

  std::vector<File> finish(const Notify& notify, bool may_be_empty) {
    for (; !links_.empty(); links_.pop_front()) visit(links_.front());
    if (notify) std::ranges::for_each(notices_, notify);
    std::vector<File> all;
    for (auto& [root, files, sidecars, if_empty] : given_) {
      if (!sidecars.empty() && notify) notify(sidecar_notice(sidecars));
      if (!if_empty.empty() && !may_be_empty)
        throw InputError("{} files; names that start with _ or . are left out", if_empty);
      if (root.is_local())
        std::ranges::sort(files, {}, [](const File& file) { return Path(file.path); });
      for (File& file : files) file.partitions = partitions_of(file, root);
      std::ranges::move(files, std::back_inserter(all));
    }
    unify_partitions(all);
    return all;
  }

 private:
  struct Item {
    size_t given;  // which of the user's paths it is under
    File file;
    bool is_folder;
  };
  struct Given {
    File root;  // the path itself, or the folder in which its pattern starts
    std::vector<File> files;
    std::vector<std::string> sidecars;
    std::string if_empty;  // how its refusal starts, until something turns up
  };

  static std::string sidecar_notice(std::span<const std::string> names) {
    const auto shown = names.first(std::min<size_t>(names.size(), 5));
    return fmt::format("left out {} that by name {} not data: {}{}. To read one, name it",
                       counted(std::ssize(names), "file"), names.size() == 1 ? "is" : "are",
                       fmt::join(shown, ", "), shown.size() < names.size() ? ", ..." : "");
  }

  std::vector<FolderEntry> list(const File& folder) {
    std::vector<FolderEntry> entries = entries_of(folder);
    lakehouse_.note_listing(folder, entries);
    return entries;
  }

  // Whether to read something that was found, and that the user did not name.
  bool admit(size_t given, const FolderEntry& entry) {
    if (is_sidecar(entry)) {
      if (entry.file.size > 0) given_[given].sidecars.push_back(entry.file.name);
      return false;
    }
    if (entry.type != FolderEntry::Type::kOther) return true;
    throw InputError("{} is not a file that can be read. Remove it from the folder",
                     entry.file.name);
  }

  // A name that the user gives twice is meant twice.
  bool has_another_name(const File& file) {
    if (!file.is_local()) return false;
    return names_.try_emplace(identity_of(file), file.name).first->second != file.name;
  }

  void start_at(const Item& item) {
    item.file.is_local() && goes_through_link(item.file.path) ? links_.push_back(item)
                                                              : visit(item);
  }

  void visit(const Item& item) {
    const bool repeats = has_another_name(item.file);
    if (item.is_folder && !repeats) return visit_folder(item.given, item.file);
    given_[item.given].if_empty.clear();
    if (!repeats) given_[item.given].files.push_back(item.file);
  }

  void visit_folder(size_t given, const File& folder) {
    const std::vector<FolderEntry> entries = list(folder);
    lakehouse_.check(folder);
    for (const FolderEntry& entry : entries) {
      if (entry.is_hidden() || !admit(given, entry)) continue;
      const Item item{given, entry.file, entry.is_folder()};
      std::error_code error;
      if (!folder.is_local() || !std::filesystem::is_symlink(entry.file.path, error)) {
        visit(item);
      } else if (!leads_back_up(entry.file.path)) {
        links_.push_back(item);
      }
    }
  }

  std::vector<Given> given_;
  std::deque<Item> links_;
  std::map<std::string, std::string> names_;  // the first of each identity
  LakehouseGuard lakehouse_;
  std::set<std::string> notices_;
};

Listing listing_of(const std::vector<std::string>& paths, const Frames& frames,
                   const std::stop_token& stop, const Notify& notify) {
  if (paths.empty()) throw InputError("no data is given. Name a file or a folder");
  Listing listing;
  for (const std::string& path : paths) {
    if (const auto given = frames.find(path); given != frames.end()) {
      listing.add_as_is({.name = path, .size = rows_of(*given->second), .frame = given->second});
    } else if (path == "-") {
      listing.add_as_is({"standard input", path});
    } else if (const auto glob = Glob::parse(path)) {
      listing.add_glob(locate(glob->folder, stop, notify), glob->pattern);
    } else {
      listing.add_path(locate(path, stop, notify));
    }
  }
  return listing;
}

}  // namespace

std::vector<File> list_files(const std::vector<std::string>& paths, const Frames& frames,
                             const std::stop_token& stop, const Notify& notify) {
  return listing_of(paths, frames, stop, notify).finish(notify, /*may_be_empty=*/false);
}

std::vector<File> list_files_so_far(const std::vector<std::string>& paths,
                                    const std::stop_token& stop, const Notify& notify) {
  return listing_of(paths, {}, stop, notify).finish(notify, /*may_be_empty=*/true);
}

std::vector<std::string> expand_local_glob(const std::string& path) {
  const auto glob = Glob::parse(path);
  if (std::error_code absent; !glob || std::filesystem::exists(path, absent) ||
                              !std::filesystem::is_directory(glob->folder, absent))
    return {path};
  std::vector<std::string> paths;
  for (const FolderEntry& match : find_matches(locate(glob->folder, {}, {}), glob->pattern).entries)
    paths.push_back(match.file.name);
  return paths;
}

}  // namespace spate::input
