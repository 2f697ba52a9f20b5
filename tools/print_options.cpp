// Prints docs/options.md from the declarations of the options. A test checks that it is current.

#include <fmt/ranges.h>

#include <algorithm>
#include <array>
#include <ranges>
#include <span>

#include "spate/config/options.h"

namespace spate {
namespace {

constexpr std::string_view kIntroduction = R"(# Options

<!-- Made by tools/print_options.cpp. Change src/spate/config/options.cpp, not this page. -->

Each option is a flag, a keyword in Python, and a key of the TOML file that `--config` names, as in
`batch-size = 512` or `hidden = [256, 128]`. Flags win over the file. A small input has at most 100,000 rows.

A heading names its commands, and an option that differs names its own. A mark says how an option
carries over when training continues:

| Mark | `--resume` | `--init-from` |
|---|---|---|
| (none) | May change it | Starts from its default |
| run | Refuses a change | Starts from its default |
| recipe | Refuses a change | Takes the model's value unless it is given |
| fixed | Refuses a change | Takes the model's value, and refuses another |
)";

// As an aside: " (train, eval)".
std::string names_of(unsigned commands) {
  if (commands == 0) return "";
  std::vector<std::string_view> names;
  for (unsigned command = 1; command <= commands; command *= 2) {
    if ((commands & command) != 0) names.push_back(format_as(Command{command}));
  }
  return fmt::format(" ({})", fmt::join(names, ", "));
}

// The commands that half of them or more are for, if there are such.
unsigned usual_commands(std::span<const Option> group) {
  const auto as_common = [&](const Option& option) {
    return std::ranges::count(group, option.commands, &Option::commands);
  };
  const Option& commonest = *std::ranges::max_element(group, {}, as_common);
  return 2 * as_common(commonest) >= std::ssize(group) ? commonest.commands : 0;
}

std::string row(const Option& option, unsigned usual) {
  std::string usage = option.name == "data" ? "" : fmt::format("--{}", option.name);
  if (!usage.empty() && !option.value.empty()) usage += ' ';
  for (const char c : option.value) usage += c == '|' ? "\\|" : std::string(1, c);
  constexpr std::array kMarks = {"", " *run*", " *recipe*", " *fixed*"};
  return fmt::format("| `{}`{} | {}{} | {} |\n", usage, kMarks.at(static_cast<size_t>(option.role)),
                     option.describe(), option.commands == usual ? "" : names_of(option.commands),
                     option.describe_default());
}

std::string page() {
  std::string text(kIntroduction);
  Options defaults;
  const std::vector<Option> all = declare(defaults);
  const auto same_group = [](const Option& a, const Option& b) { return a.group == b.group; };
  for (const auto group : std::views::chunk_by(all, same_group)) {
    const unsigned usual = usual_commands(group);
    text += fmt::format("\n## {}{}\n\n| Option | Meaning | Default |\n|---|---|---|\n",
                        group.front().group, names_of(usual));
    for (const Option& option : group) text += row(option, usual);
  }
  return text;
}

}  // namespace
}  // namespace spate

int main() { fmt::print("{}", spate::page()); }  // NOLINT(bugprone-exception-escape)
