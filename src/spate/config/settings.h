// What a user has said, option by option. Unlike Options it knows what was left unsaid, so settings
// from flags, from a file and from an earlier model can be laid over one another.

#pragma once

#include <nlohmann/json_fwd.hpp>

#include <map>
#include <string>
#include <string_view>
#include <vector>

#include "spate/config/options.h"

namespace spate {

class ModelReader;

// A plain value. What sets an option checks it, and throws InputError if the command has no such
// option or the option no such value.
class Settings {
 public:
  using Items = std::vector<std::string>;

  explicit Settings(Command command = kTrain) : command_(command) {}
  // Those of a training run's options that a model records.
  static Settings recorded(Options options);
  static Settings from_toml(Command command, const std::string& path);

  // Underscores in a name read as hyphens.
  Settings& set(std::string_view name, Items items);
  // The same from words as typed, in which commas part the items of most lists.
  Settings& set_typed(std::string_view name, const Items& words);
  // Has that name mean a data frame, wherever it is given as data.
  Settings& give_frame(const std::string& name, std::shared_ptr<const Frame> frame);
  // Has a command use this model, whatever its folder holds by then. Null for none.
  Settings& give_model(std::shared_ptr<const ModelReader> model);
  const std::shared_ptr<const ModelReader>& model() const { return model_; }

  // Takes from `others` what is unsaid here, for options of this role or a later one.
  void fill_from(const Settings& others, Option::Role role = Option::Role::kIncidental);
  // For each option of this role or a later one that differs: "--dim is 8 but was 16".
  std::vector<std::string> changes_from(const Settings& earlier, Option::Role role) const;

  // The command, and each option that the ranks of a job must share: "--dim 16".
  std::vector<std::string> shared_by_ranks() const;

  // Each option of this role or a later one, and its value: {"--dim", "16"}.
  std::vector<std::pair<std::string, std::string>> values(Option::Role role) const;

  // The same for people, of what a model recorded: only the options that had a bearing on it.
  std::vector<std::pair<std::string, std::string>> in_effect() const;

  bool has(std::string_view name) const { return items_.contains(name); }
  // `base` has the values of what is unsaid.
  Options options(Options base = {}) const;

  friend void to_json(nlohmann::json& json, const Settings& settings);
  friend void from_json(const nlohmann::json& json, Settings& settings);

 private:
  // The command's options, pointing into `options`.
  std::vector<Option> declared(Options& options) const;
  Option find(std::string_view name, Options& options) const;

  Command command_;
  std::map<std::string, Items, std::less<>> items_;
  Frames frames_;
  std::shared_ptr<const ModelReader> model_;
};

class Communicator;

// Throws an InputError on every rank unless they were all given the same job.
void require_same_settings(const Settings& settings, Communicator& ranks);

}  // namespace spate
