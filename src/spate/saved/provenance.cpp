#include "spate/saved/provenance.h"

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

void Provenance::add_night(const RowSketch& input) {
  constexpr size_t kMost = kMostNights * RowSketch::kSignatureSize;
  std::ranges::copy(input.signature(), std::back_inserter(nights_));
  if (nights_.size() > kMost) nights_.erase(nights_.begin(), nights_.end() - kMost);
}

bool Provenance::is_ahead_of(const RowSketch& input) const {
  return !nights_.empty() && input.share_of(nights_) < 1 - 0.5 / kMostNights;
}

bool Provenance::shares_rows_with(const RowSketch& input) const {
  return input.share_of(nights_) >= 0.5 / kMostNights;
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
          {"nights", text_of_hashes(provenance.nights_)}};
}

void from_json(const nlohmann::json& json, Provenance& provenance) {
  provenance.runs_ = hashes_in_text(json.at("runs"));
  provenance.files_ = hashes_in_text(json.at("files"));
  provenance.nights_ = hashes_in_text(json.at("nights"));
}

}  // namespace spate
