#include "spate/job/run/out_path.h"

#include <algorithm>
#include <filesystem>

#include "spate/base/error.h"
#include "spate/io/input/files/listing.h"
#include "spate/io/model/manifest.h"
#include "spate/io/model/own_file.h"

namespace spate {
namespace {

// Whether `path`, which need not exist, is `place` or lies under it, however either is spelt.
bool lies_at(const std::filesystem::path& path, const std::filesystem::path& place) {
  std::error_code absent;
  auto above = weakly_canonical(absolute(path), absent);
  for (; above.has_relative_path(); above = above.parent_path()) {
    if (equivalent(above, place, absent)) return true;
  }
  return false;
}

// A folder also holds whatever its links lead to.
bool is_read_through(const std::filesystem::path& path, const std::filesystem::path& input) {
  std::error_code no_folder;
  const std::filesystem::recursive_directory_iterator entries(
      input, std::filesystem::directory_options::skip_permission_denied, no_folder);
  return lies_at(path, input) || std::ranges::any_of(entries, [&](const auto& entry) {
           return entry.is_symlink() && lies_at(path, entry.path());
         });
}

}  // namespace

void refuse_to_write_in_data(std::string_view flag, const std::string& out,
                             const std::vector<std::string>& data) {
  for (const std::string& given : data) {
    for (const std::string& input : input::expand_local_glob(given)) {
      if (!is_read_through(out, input == "-" ? "/dev/stdin" : input)) continue;
      if (std::filesystem::is_directory(input)) {
        throw InputError("{} lies within the input folder {}. Choose a path outside it.", flag,
                         input);
      }
      throw InputError("{} would replace the input {}. Choose another name.", flag, input);
    }
  }
}

// The files of its checkpoint and of the previous model count too.
void refuse_to_write_in_model(std::string_view flag, const std::string& out,
                              const ModelReader& model) {
  const std::filesystem::path& folder = model.folder();
  const auto is_listed = [&](const std::string& name) {
    return (name == kManifestName || is_data_file(name)) && lies_at(out, folder / name);
  };
  if (lies_at(out, report_file(folder).path()) || lies_at(out, metrics_file(folder).path()) ||
      std::ranges::any_of(Folder(folder).names(), is_listed)) {
    throw InputError("{} would replace a file of the model {}. Choose another name.", flag,
                     folder.string());
  }
}

}  // namespace spate
