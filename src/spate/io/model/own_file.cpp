#include "spate/io/model/own_file.h"

#include <fstream>
#include <span>
#include <sstream>

#include "spate/base/error.h"
#include "spate/io/model/draft.h"
#include "spate/io/model/manifest.h"

namespace spate {

bool OwnFile::is_taken() const {
  std::error_code absent;
  if (!exists(path_, absent)) return false;
  if (!is_regular_file(path_, absent)) return true;
  std::string start(opening_.size(), '\0');
  std::ifstream(path_).read(start.data(), std::ssize(start));
  return start != opening_ && !is_empty(path_, absent);
}

void OwnFile::write(std::string_view text) const {
  ensure(text.starts_with(opening_), "{} would not be known again", path_.string());
  Folder folder(absolute(path_).parent_path());
  folder.set_permissions(Permissions::of(path_).or_else([&] { return Permissions::of(like_); }));
  Draft draft(folder, fmt::format(".{}.draft", path_.filename().string()));
  draft.file().append(std::as_bytes(std::span(text)));
  draft.commit(path_.filename());
}

void OwnFile::copy_from(const OwnFile& other) const {
  if (is_taken()) return;
  std::ostringstream text;
  if (!other.is_taken()) text << std::ifstream(other.path_).rdbuf();
  text.view().empty() ? remove() : write(text.view());
}

void OwnFile::remove() const {
  if (std::error_code absent; !is_taken()) std::filesystem::remove(path_, absent);
}

OwnFile report_file(const std::filesystem::path& folder) {
  return {folder / "report.html", kReportOpening, folder / kManifestName};
}

OwnFile metrics_file(const std::filesystem::path& folder) {
  return {folder / "metrics.jsonl", kMetricsOpening, folder / kManifestName};
}

}  // namespace spate
