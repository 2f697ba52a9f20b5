// A file that Spate may replace only if Spate wrote it, and that readers only ever see whole.

#pragma once

#include <filesystem>
#include <string>
#include <string_view>

namespace spate {

class OwnFile {
 public:
  // Every such file starts with `opening`. It takes the permissions of the file that it replaces
  // or, if there is none, of `like`.
  OwnFile(std::filesystem::path path, std::string_view opening, std::filesystem::path like = {})
      : path_(std::move(path)), opening_(opening), like_(std::move(like)) {}

  const std::filesystem::path& path() const { return path_; }

  // Whether something else is there, and must be left alone.
  bool is_taken() const;
  // Throws IoError, and then leaves the file as it was.
  void write(std::string_view text) const;
  // Unless it is taken.
  void remove() const;
  // Makes it like `other`, or absent if that is; but nothing that is taken is read or replaced.
  void copy_from(const OwnFile& other) const;

 private:
  std::filesystem::path path_;
  std::string opening_;
  std::filesystem::path like_;
};

inline constexpr std::string_view kReportOpening = "<!doctype html>\n<!-- A Spate report -->\n";
inline constexpr std::string_view kMetricsOpening = R"({"event":"start","format":"spate-metrics")";

// What a training run leaves beside its model. No command needs them.
OwnFile report_file(const std::filesystem::path& folder);
OwnFile metrics_file(const std::filesystem::path& folder);

}  // namespace spate
