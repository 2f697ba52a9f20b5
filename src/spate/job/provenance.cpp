#include "spate/job/provenance.h"

#include <fmt/ranges.h>
#include <nlohmann/json.hpp>

#include <algorithm>
#include <sstream>

namespace spate {

std::string text_of_hashes(const std::vector<uint64_t>& hashes) {
  return fmt::format("{:016x}", fmt::join(hashes, " "));
}

std::vector<uint64_t> hashes_in_text(const std::string& text) {
  std::istringstream words(text);
  std::vector<uint64_t> hashes;
  for (uint64_t hash = 0; words >> std::hex >> hash;) hashes.push_back(hash);
  return hashes;
}

void Provenance::add(const Contents& input) {
  runs_.push_back(input.all);
  if (runs_.size() > kMostRuns) runs_.erase(runs_.begin() + 1);

  // A file that is given again is as recent as the new ones.
  const std::set<uint64_t> given(input.files.begin(), input.files.end());
  std::erase_if(files_, [&](uint64_t mark) { return given.contains(mark); });
  files_.insert(files_.end(), input.files.begin(), input.files.end());
  if (files_.size() > kMostFiles) files_.erase(files_.begin(), files_.end() - kMostFiles);
}

void Provenance::note_opening(const RowSketch& input) {
  opening_ = input.witnesses();
  latest_night_.clear();
}

void Provenance::note_night(const RowSketch& input) {
  // The opening's late rows do not stand for the nights that came between.
  if (latest_night_.empty() || !opened_with(input)) latest_night_ = input.witnesses();
}

bool Provenance::is_ahead_of(const RowSketch& input) const {
  return !latest_night_.empty() && input.share_of(latest_night_) < 0.5;
}

// Where rows are short, any two inputs have some in common. But then so has the latest night.
bool Provenance::opened_with(const RowSketch& input) const {
  const double share = input.share_of(opening_);
  return share >= 0.25 && share > 2 * input.share_of(latest_night_);
}

bool Provenance::has_run(uint64_t mark) const { return std::ranges::contains(runs_, mark); }

std::set<uint64_t> Provenance::marks() const {
  std::set<uint64_t> all(runs_.begin(), runs_.end());
  all.insert(files_.begin(), files_.end());
  return all;
}

void to_json(nlohmann::json& json, const Provenance& provenance) {
  json = {{"runs", text_of_hashes(provenance.runs_)},
          {"files", text_of_hashes(provenance.files_)},
          {"opening", text_of_hashes(provenance.opening_)},
          {"latest_night", text_of_hashes(provenance.latest_night_)}};
}

void from_json(const nlohmann::json& json, Provenance& provenance) {
  provenance.runs_ = hashes_in_text(json.at("runs"));
  provenance.files_ = hashes_in_text(json.at("files"));
  provenance.opening_ = hashes_in_text(json.at("opening"));
  provenance.latest_night_ = hashes_in_text(json.at("latest_night"));
}

}  // namespace spate
