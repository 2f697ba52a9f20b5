#include "spate/job/provenance.h"

#include <fmt/ranges.h>
#include <nlohmann/json.hpp>

#include <algorithm>
#include <sstream>

namespace spate {
namespace {

// One string, so that a list does not take a line of model.json for each mark.
std::string text_of_marks(const std::vector<uint64_t>& marks) {
  return fmt::format("{:016x}", fmt::join(marks, " "));
}

std::vector<uint64_t> marks_in_text(const std::string& text) {
  std::istringstream words(text);
  std::vector<uint64_t> marks;
  for (uint64_t mark = 0; words >> std::hex >> mark;) marks.push_back(mark);
  return marks;
}

}  // namespace

void Provenance::add(const Contents& input) {
  runs_.push_back(input.all);
  if (runs_.size() > kMostRuns) runs_.erase(runs_.begin() + 1);

  // A file that is given again is as recent as the new ones.
  const std::set<uint64_t> given(input.files.begin(), input.files.end());
  std::erase_if(files_, [&](uint64_t mark) { return given.contains(mark); });
  files_.insert(files_.end(), input.files.begin(), input.files.end());
  if (files_.size() > kMostFiles) files_.erase(files_.begin(), files_.end() - kMostFiles);
}

bool Provenance::has_run(uint64_t mark) const { return std::ranges::contains(runs_, mark); }

std::set<uint64_t> Provenance::marks() const {
  std::set<uint64_t> all(runs_.begin(), runs_.end());
  all.insert(files_.begin(), files_.end());
  return all;
}

void to_json(nlohmann::json& json, const Provenance& provenance) {
  json = {{"runs", text_of_marks(provenance.runs_)}, {"files", text_of_marks(provenance.files_)}};
}

void from_json(const nlohmann::json& json, Provenance& provenance) {
  provenance.runs_ = marks_in_text(json.at("runs"));
  provenance.files_ = marks_in_text(json.at("files"));
}

}  // namespace spate
