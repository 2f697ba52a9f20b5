// Applies the flags that name columns.

#pragma once

#include <optional>
#include <string>
#include <vector>

#include "spate/io/input/infer/profile.h"
#include "spate/io/input/options.h"

namespace spate::input {

// A column that is left as an ID has yet to be profiled.
class Roles {
 public:
  // The header must outlive it.
  Roles(const Header& header, Sample sample, const InputOptions& options);

  const std::vector<Prior>& priors() const { return priors_; }
  const std::vector<Target>& targets() const { return targets_; }
  // The column of the groups within which rows are ranked.
  std::optional<size_t> group() const { return group_; }

 private:
  void predict(Prior& prior, const Objective& objective);
  void rank(Sample sample, const InputOptions& options);
  void take_usual_label(Sample sample, bool has_events);
  void ignore(const std::string& name);
  void share(const std::string& names);
  Prior& claim(const std::string& name, std::string_view flag);
  size_t claim_ids(const std::string& name, std::string_view flag);

  const Header& header_;
  std::vector<std::string_view> flags_;
  std::vector<Prior> priors_;
  std::vector<Target> targets_;
  std::optional<size_t> group_;
};

}  // namespace spate::input
