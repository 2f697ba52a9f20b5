#include "spate/job/run/memory_level.h"

#include <sys/resource.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <filesystem>
#include <fstream>
#include <optional>
#include <string>
#include <string_view>

#include "spate/base/units.h"

namespace spate {
namespace {

// Where a version of control groups keeps its figures.
struct CgroupFiles {
  std::string_view controller;  // as /proc/self/cgroup has it, before a group's path
  std::string_view root;
  std::string_view limit;
  std::string_view usage;
  std::array<std::string_view, 2> file_pages;  // in memory.stat
};

constexpr auto kCgroupVersions = std::to_array<CgroupFiles>({
    {"::/", "/sys/fs/cgroup", "memory.max", "memory.current", {"active_file", "inactive_file"}},
    {":memory:/",
     "/sys/fs/cgroup/memory",
     "memory.limit_in_bytes",
     "memory.usage_in_bytes",
     {"total_active_file", "total_inactive_file"}},
});

// The number that follows a word, or else starts the file.
std::optional<size_t> figure_in(const std::filesystem::path& path, std::string_view after = {}) {
  std::ifstream file(path);
  for (std::string word; word != after && file >> word;) {
  }
  size_t figure = 0;
  return file >> figure ? std::optional(figure) : std::nullopt;
}

size_t machine_bytes() {
  return static_cast<size_t>(sysconf(_SC_PHYS_PAGES) * sysconf(_SC_PAGESIZE));
}

void lower_to_group(const CgroupFiles& files, const std::filesystem::path& group,
                    MemoryLevel& level) {
  const std::filesystem::path folder = files.root / group;
  const std::optional<size_t> limit = figure_in(folder / files.limit);
  if (!limit || *limit >= machine_bytes()) return;
  size_t used = figure_in(folder / files.usage).value_or(0);
  for (const std::string_view pages : files.file_pages)
    used -= std::min(used, figure_in(folder / "memory.stat", pages).value_or(0));
  level = {.total = std::min(level.total, *limit),
           .free = std::min(level.free, *limit - std::min(*limit, used))};
}

}  // namespace

MemoryLevel memory_level() {
  MemoryLevel level = {.total = machine_bytes(),
                       .free = figure_in("/proc/meminfo", "MemAvailable:").value_or(0) * kKiB};
  std::ifstream groups("/proc/self/cgroup");
  for (std::string line; std::getline(groups, line);) {
    for (const CgroupFiles& files : kCgroupVersions) {
      const size_t at = line.find(files.controller);
      if (at == std::string::npos) continue;
      // A group is also bound by those above it, and a container sees its own as the root.
      std::filesystem::path group = line.substr(at + files.controller.size());
      for (; group.has_relative_path(); group = group.parent_path())
        lower_to_group(files, group, level);
      lower_to_group(files, {}, level);
    }
  }
  return level;
}

bool is_memory_rationed() {
  constexpr size_t kNeverOvercommit = 2;
  const auto is_limited = [](auto resource) {
    rlimit limit = {};
    return getrlimit(resource, &limit) == 0 && limit.rlim_cur != RLIM_INFINITY;
  };
  return is_limited(RLIMIT_AS) || is_limited(RLIMIT_DATA) ||
         figure_in("/proc/sys/vm/overcommit_memory") == kNeverOvercommit;
}

}  // namespace spate
