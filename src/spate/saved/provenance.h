// What a model has been trained on, by content and in bounded space. A plain value.

#pragma once

#include <nlohmann/json_fwd.hpp>

#include <cstdint>
#include <set>
#include <string>
#include <vector>

#include "spate/io/input/contents.h"
#include "spate/io/input/row_sketch.h"

namespace spate {

class Provenance {
 public:
  // Past these it forgets the oldest, but never the first run.
  static constexpr size_t kMostRuns = 4096;
  static constexpr size_t kMostFiles = 16'384;
  static constexpr size_t kMostNights = 4;

  void add(const Contents& input);
  // A night is a run that continues the model in its own folder. Any other run begins a new chain.
  void add_night(const RowSketch& input);
  void forget_nights() { nights_.clear(); }

  // Whether some input lacks any of the latest nights, so that a model made of it would lose them.
  bool is_ahead_of(const RowSketch& input) const;
  // Whether it has much of one of them, however that was edited.
  bool shares_rows_with(const RowSketch& input) const;
  // Whether this has learnt all that the other's last run did.
  bool follows(const Provenance& other) const {
    return !other.runs_.empty() && has_run(other.runs_.back());
  }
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
  std::vector<uint64_t> nights_;  // the signatures of the latest few, one after another
};

// One string, so that a list does not take a line of model.json for each hash.
std::string text_of_hashes(const std::vector<uint64_t>& hashes);
std::vector<uint64_t> hashes_in_text(const std::string& text);

}  // namespace spate
