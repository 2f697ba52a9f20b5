// Settings from the file that --config names.

#include <toml++/toml.h>

#include <cerrno>
#include <filesystem>
#include <fstream>
#include <sstream>

#include "spate/base/error.h"
#include "spate/base/text.h"
#include "spate/config/settings.h"

namespace spate {
namespace {

std::string scalar_text(std::string_view key, const toml::node& node) {
  if (const auto* text = node.as_string()) return text->get();
  if (const auto* flag = node.as_boolean()) return fmt::to_string(flag->get());
  if (const auto* whole = node.as_integer()) return fmt::to_string(whole->get());
  if (const auto* real = node.as_floating_point()) return fmt::to_string(real->get());
  throw InputError(
      "{} must be text, a number, true, false or a list of those. Options go at the top "
      "level, outside any [table].",
      quote(key));
}

[[noreturn]] void refuse_at(const std::string& path, toml::source_position where,
                            std::string_view message) {
  if (!where) throw InputError("{}: {}", path, message);
  throw InputError("{}, line {}, column {}: {}", path, where.line, where.column, message);
}

// toml++ would read a folder or a pipe as an empty file.
std::string config_text(const std::string& path) {
  if (std::error_code absent; std::filesystem::is_directory(path, absent)) {
    throw InputError("{} is a folder. Give --config a TOML file.", path);
  }
  const std::ifstream file(path);
  if (!file) {
    throw InputError("cannot read {}: {}. Check the path given to --config.", path,
                     std::generic_category().message(errno));
  }
  return (std::ostringstream() << file.rdbuf()).str();
}

}  // namespace

Settings Settings::from_toml(Command command, const std::string& path) {
  toml::table file;
  try {
    file = toml::parse(config_text(path));
  } catch (const toml::parse_error& error) {
    refuse_at(path, error.source().begin, error.description());
  }

  Settings settings(command);
  for (const auto& [key, node] : file) {
    try {
      if (const toml::array* list = node.as_array()) {
        Items items;
        for (const toml::node& item : *list) items.push_back(scalar_text(key, item));
        settings.set(key, std::move(items));
      } else {
        settings.set_typed(key, {scalar_text(key, node)});
      }
    } catch (const InputError& error) {
      refuse_at(path, key.source().begin, error.what());
    }
  }
  return settings;
}

}  // namespace spate
