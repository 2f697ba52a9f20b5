// What a model has been trained on, by content and in bounded space. A plain value.

#pragma once

#include <nlohmann/json_fwd.hpp>

#include <cstdint>
#include <set>
#include <vector>

#include "spate/io/input/contents.h"

namespace spate {

class Provenance {
 public:
  // Past these it forgets the oldest, but never the first run.
  static constexpr size_t kMostRuns = 4096;
  static constexpr size_t kMostFiles = 16'384;

  void add(const Contents& input);

  // Whether a run has continued the model since its first.
  bool is_continued() const { return runs_.size() > 1; }
  // These take the mark of a run's whole input.
  bool has_run(uint64_t mark) const;
  bool ends_with(uint64_t mark) const { return !runs_.empty() && runs_.back() == mark; }
  // Of runs and of files.
  std::set<uint64_t> marks() const;

  friend void to_json(nlohmann::json& json, const Provenance& provenance);
  friend void from_json(const nlohmann::json& json, Provenance& provenance);

 private:
  std::vector<uint64_t> runs_;  // both have the oldest first
  std::vector<uint64_t> files_;
};

}  // namespace spate
