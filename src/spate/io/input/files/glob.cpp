#include "spate/io/input/files/glob.h"

#include <fnmatch.h>

#include <algorithm>
#include <map>
#include <ranges>

#include "spate/io/input/files/s3.h"

namespace spate::input {
namespace {

// a{b,c} gives ab and ac. The innermost braces go first, so they may nest.
std::vector<std::string> expand_braces(const std::string& pattern) {
  const size_t close = pattern.find('}');
  const size_t open = pattern.rfind('{', close);
  if (close == std::string::npos || open == std::string::npos) return {pattern};
  std::vector<std::string> patterns;
  for (size_t start = open + 1, end = 0; start <= close; start = end + 1) {
    end = pattern.find_first_of(",}", start);
    const std::string choice = pattern.substr(start, end - start);
    std::ranges::move(expand_braces(pattern.substr(0, open) + choice + pattern.substr(close + 1)),
                      std::back_inserter(patterns));
  }
  return patterns;
}

bool matches_name(const std::string& pattern, const FolderEntry& entry) {
  if (entry.is_hidden() && pattern.front() != entry.base_name.front()) return false;
  return pattern == entry.base_name || fnmatch(pattern.c_str(), entry.base_name.c_str(), 0) == 0;
}

// Whether links have led back to a folder that the path has been through.
bool is_loop(const File& folder) {
  if (!folder.is_local()) return false;
  std::error_code error;
  for (auto above = std::filesystem::absolute(folder.path); above.has_relative_path();) {
    above = above.parent_path();
    if (equivalent(above, folder.path, error)) return true;
  }
  return false;
}

class Matcher {
 public:
  explicit Matcher(const ListFolder& list) : list_(list) {}

  // `names` are the parts of the pattern that are left to match beneath `entry`.
  void match(const FolderEntry& entry, std::span<const std::string> names) {
    if (names.empty()) {
      matches_.try_emplace(entry.file.path, entry);
      ++hits_;
      return;
    }
    if (!entry.is_folder()) return;
    const bool any_depth = names.front() == "**";
    if (any_depth) match(entry, names.subspan(1));
    for (const FolderEntry& child : children_of(entry.file)) {
      if (!matches_name(names.front(), child)) continue;
      if (!any_depth) {
        match(child, names.subspan(1));
      } else if (child.is_folder() && !is_loop(child.file)) {
        match(child, names);
      }
    }
  }

  int64_t hits() const { return hits_; }

  std::vector<FolderEntry> outermost_matches() const {
    std::vector<FolderEntry> outermost;
    for (const FolderEntry& entry : matches_ | std::views::values) {
      if (outermost.empty() ||
          !entry.file.path.starts_with(file_in(outermost.back().file, "").path))
        outermost.push_back(entry);
    }
    return outermost;
  }

 private:
  // Braces and ** come back to a folder, and on S3 each listing is a request.
  const std::vector<FolderEntry>& children_of(const File& folder) {
    const auto [listed, is_new] = listed_.try_emplace(folder.path);
    if (is_new) listed->second = list_(folder);
    return listed->second;
  }

  const ListFolder& list_;
  std::map<std::string, std::vector<FolderEntry>> listed_;
  std::map<std::filesystem::path, FolderEntry> matches_;
  int64_t hits_ = 0;
};

}  // namespace

std::optional<Glob> Glob::parse(std::string_view path) {
  constexpr std::string_view kS3 = "s3://";
  const bool is_s3 = path.starts_with(kS3);
  const std::string_view query = is_s3 ? path.substr(S3Address::find_query(path)) : "";
  path.remove_suffix(query.size());
  // Not in a bucket's name, nor in the keys that may come before it.
  const size_t wildcard = path.find_first_of("*?[{", is_s3 ? path.find('/', kS3.size()) : 0);
  if (wildcard == std::string_view::npos) return std::nullopt;
  const size_t slash = path.rfind('/', wildcard);
  if (slash == std::string_view::npos) return Glob{".", std::string(path)};
  return Glob{std::string(path.substr(0, slash + 1)).append(query),
              std::string(path.substr(slash + 1))};
}

Matches find_matches(const File& folder, const std::string& pattern, const ListFolder& list) {
  Matcher matcher(list);
  std::vector<std::string> unmatched;
  for (const std::filesystem::path choice : expand_braces(pattern)) {
    std::vector<std::string> names(choice.begin(), choice.end());
    // A slash at the end asks for folders, which are what a last ** matches.
    if (!names.empty() && names.back().empty()) names.back() = "**";
    const int64_t hits = matcher.hits();
    matcher.match({.file = folder, .type = FolderEntry::Type::kFolder}, names);
    if (matcher.hits() == hits) unmatched.push_back(choice);
  }
  return {matcher.outermost_matches(), unmatched};
}

}  // namespace spate::input
