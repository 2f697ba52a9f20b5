#include "spate/io/input/files/lakehouse.h"

#include <arrow/filesystem/filesystem.h>
#include <fnmatch.h>

#include <algorithm>
#include <array>

#include "spate/base/error.h"

namespace spate::input {
namespace {

struct LakehouseFormat {
  std::string_view name;
  std::string_view log;  // a folder at the table's root
  const char* entry;     // a pattern for some name in that folder
};

constexpr auto kLakehouseFormats = std::to_array<LakehouseFormat>({
    {"a Delta Lake", "_delta_log", "*"},
    {"an Iceberg", "metadata", "[v0-9]*.metadata.json*"},
    {"a Hudi", ".hoodie", "*"},
});

// A failure means no, since a user may not be allowed to look above the data.
bool is_table(const File& folder, const LakehouseFormat& format) {
  arrow::fs::FileSelector log;
  log.base_dir = file_in(folder, format.log).path;
  log.allow_not_found = true;
  const auto entries = folder.system->GetFileInfo(log);
  return entries.ok() && std::ranges::any_of(*entries, [&](const arrow::fs::FileInfo& info) {
           return fnmatch(format.entry, info.base_name().c_str(), 0) == 0;
         });
}

std::string describe_root(const File& root) {
  for (const LakehouseFormat& format : kLakehouseFormats) {
    if (!is_table(root, format)) continue;
    return fmt::format("{} is {} table, whose files may hold rows that were deleted or replaced",
                       root.name, format.name);
  }
  return "";
}

std::filesystem::path real_path(const File& folder) {
  return folder.is_local() ? resolved(folder.path) : std::filesystem::path(folder.path);
}

}  // namespace

void LakehouseGuard::note_listing(const File& folder, std::span<const FolderEntry> entries) {
  const auto may_be_log = [](const FolderEntry& entry) {
    return std::ranges::contains(kLakehouseFormats, entry.base_name, &LakehouseFormat::log);
  };
  if (std::ranges::none_of(entries, may_be_log)) roots_.try_emplace(real_path(folder));
}

std::string LakehouseGuard::describe(const File& folder) {
  for (auto path = real_path(folder); path.has_relative_path(); path = path.parent_path()) {
    const auto [root, is_new] = roots_.try_emplace(path);
    if (is_new) {
      root->second =
          describe_root({(folder.is_local() ? "" : "s3://") + path.string(), path, folder.system});
    }
    if (!root->second.empty()) return root->second;
  }
  return "";
}

void LakehouseGuard::check(const File& folder) {
  if (const std::string table = describe(folder); !table.empty()) {
    throw InputError("{}. Export its rows to plain Parquet, or name its current files one by one",
                     table);
  }
}

}  // namespace spate::input
