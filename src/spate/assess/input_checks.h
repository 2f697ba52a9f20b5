// Whether some labelled input looks broken, beside what is usual and what a model makes of it.

#pragma once

#include <map>
#include <string>
#include <vector>

#include "spate/assess/norm.h"
#include "spate/assess/skill.h"

namespace spate {

// The name of its column of weights, or "".
std::string weight_column_of(const Schema& schema);

struct InputChecks {
  // A finding has to stand this many standard errors clear of its bar.
  static constexpr double kErrors = 3;

  const Schema& schema;
  const std::map<std::string, Importance, std::less<>>& importance;  // of each column, if known
  std::vector<Norm> norms;                                           // the input may fit any
  Norm night;
  std::vector<Skill> skills = std::vector<Skill>(schema.targets.size());  // the model's on it
  // For each, whether it is still what the model predicts.
  std::vector<bool> same_target = std::vector<bool>(schema.targets.size(), true);
  bool same_negative_rate = true;

  // Why it looks broken, or "".
  std::string cause() const;
  // What the input after it is to be compared with.
  std::vector<Norm> next_norms() const;

  // The least skill that the model should have on the input, with ample room for drift.
  double least_skill(size_t target) const;
  bool lacks_skill(size_t target) const;
  std::string name_of(size_t target) const;

  // The parts of cause().
  std::string one_class_label() const;
  std::string inverted_label() const;
  std::string departure_from(const Norm& usual) const;
  bool matters(const std::string& column, const Norm& usual) const;
};

}  // namespace spate
