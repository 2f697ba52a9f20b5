#include "spate/config/settings.h"

#include <fmt/ranges.h>
#include <nlohmann/json.hpp>

#include <algorithm>
#include <array>
#include <ranges>

#include "spate/base/error.h"
#include "spate/base/text.h"
#include "spate/comm/communicator.h"

namespace spate {
namespace {

std::string exact_text(const Option& option) {
  const Settings::Items items = option.text();
  return items.empty() ? "unset" : fmt::to_string(fmt::join(items, ","));
}

// Spate's name for what scikit-learn and its like call otherwise, or else the same name.
std::string_view own_name_for(std::string_view name) {
  static constexpr auto kSynonyms = std::to_array<std::pair<std::string_view, std::string_view>>({
      {"class-weight", "weight"},
      {"hidden-layer-sizes", "hidden"},
      {"learning-rate", "lr"},
      {"learning-rate-init", "lr"},
      {"max-iter", "epochs"},
      {"n-jobs", "threads"},
      {"random-state", "seed"},
      {"sample-weight", "weight"},
      {"solver", "optimizer"},
  });
  for (const auto& [theirs, own] : kSynonyms) {
    if (theirs == name) return own;
  }
  return name;
}

}  // namespace

std::vector<Option> Settings::declared(Options& options) const {
  std::vector<Option> all = declare(options);
  std::erase_if(all, [&](const Option& option) { return (option.commands & command_) == 0; });
  return all;
}

Option Settings::find(std::string_view name, Options& options) const {
  std::string spelt(name);
  std::ranges::replace(spelt, '_', '-');
  std::vector<std::string> names;
  for (const Option& option : declared(options)) {
    if (option.name == spelt) return option;
    names.emplace_back(option.name);
  }
  throw InputError("{} is not an option of spate {}.{}", quote(name), command_,
                   suggest(own_name_for(spelt), names));
}

Settings Settings::recorded(Options options) {
  Settings settings;
  for (const Option& option : settings.declared(options)) {
    Items items = option.text();
    if (option.role >= Option::Role::kRun && !items.empty()) {
      settings.items_.emplace(option.name, std::move(items));
    }
  }
  return settings;
}

Settings& Settings::set(std::string_view name, Items items) {
  Options scratch;
  const Option option = find(name, scratch);
  if (items.empty()) throw InputError("--{} needs a value.", option.name);
  option.parse(items);
  items_[std::string(option.name)] = std::move(items);
  return *this;
}

Settings& Settings::set_typed(std::string_view name, const Items& words) {
  Options scratch;
  const Option option = find(name, scratch);
  if (!option.is_list() || option.split != Option::Split::kCommas) return set(name, words);
  Items items;
  for (const std::string& word : words) {
    for (const auto item : std::views::split(word, ','))
      items.emplace_back(item.begin(), item.end());
  }
  return set(name, std::move(items));
}

Settings& Settings::give_frame(const std::string& name, std::shared_ptr<const Frame> frame) {
  frames_[name] = std::move(frame);
  return *this;
}

Settings& Settings::give_model(std::shared_ptr<const ModelReader> model) {
  model_ = std::move(model);
  return *this;
}

void Settings::fill_from(const Settings& others, Option::Role role) {
  Options scratch;
  for (const Option& option : declared(scratch)) {
    const auto said = others.items_.find(option.name);
    if (option.role >= role && said != others.items_.end()) items_.insert(*said);
  }
}

std::vector<std::string> Settings::changes_from(const Settings& earlier, Option::Role role) const {
  Options now = options();
  Options then = earlier.options();
  std::vector<std::string> changes;
  for (const auto& [is, was] : std::views::zip(declared(now), declared(then))) {
    if (is.role >= role && is.text() != was.text()) {
      changes.push_back(
          fmt::format("--{} is {} but was {}", is.name, exact_text(is), exact_text(was)));
    }
  }
  return changes;
}

std::vector<std::string> Settings::shared_by_ranks() const {
  Options values = options();
  std::vector<std::string> lines = {fmt::format("the command {}", command_)};
  for (const Option& option : declared(values)) {
    if (option.per_rank) continue;
    lines.push_back(fmt::format("{}{} {}", option.name == "data" ? "the " : "--", option.name,
                                exact_text(option)));
  }
  return lines;
}

std::vector<std::pair<std::string, std::string>> Settings::values(Option::Role role) const {
  Options all = options();
  std::vector<std::pair<std::string, std::string>> found;
  for (const Option& option : declared(all)) {
    if (option.role >= role)
      found.emplace_back(fmt::format("--{}", option.name), printable(exact_text(option)));
  }
  return found;
}

std::vector<std::pair<std::string, std::string>> Settings::in_effect() const {
  Options all = options();
  std::vector<std::pair<std::string, std::string>> found;
  for (const Option& option : declared(all)) {
    const bool is_off = option.is_flag() && !*std::get<bool*>(option.field);
    if (!has(option.name) || is_off || (option.applies != nullptr && !option.applies(all)))
      continue;
    found.emplace_back(fmt::format("--{}", option.name), printable(option.shown()));
  }
  return found;
}

void require_same_settings(const Settings& settings, Communicator& ranks) {
  ranks.require_same(settings.shared_by_ranks(), "Start every rank with the same command.");
}

Options Settings::options(Options base) const {
  for (const Option& option : declared(base)) {
    if (const auto said = items_.find(option.name); said != items_.end())
      option.parse(said->second);
  }
  base.input.frames = frames_;
  return base;
}

using Json = nlohmann::json;

void to_json(Json& json, const Settings& settings) {
  json = Json::object();
  Options options = settings.options();
  for (const Option& option : settings.declared(options)) {
    if (!settings.has(option.name)) continue;
    Json& value = json[option.name];
    std::visit(
        [&]<class T>(const T* field) {
          // By way of its text, so that 0.05 does not become 0.05000000074505806.
          if constexpr (std::is_same_v<T, float> || requires { field->has_value(); }) {
            value = Json::parse(option.text().front());
          } else {
            value = *field;
          }
        },
        option.field);
  }
}

void from_json(const Json& json, Settings& settings) {
  settings = Settings();
  for (const auto& [name, value] : json.items()) {
    Settings::Items items;
    for (const Json& item : value) {  // a single value iterates as a list of one
      items.push_back(item.is_string() ? item.get<std::string>() : item.dump());
    }
    settings.set(name, std::move(items));
  }
}

}  // namespace spate
