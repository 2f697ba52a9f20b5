// Prints docs/options.md from the declarations of the options. A test checks that it is current.

#include <fmt/ranges.h>

#include <array>

#include "spate/config/options.h"

namespace spate {
namespace {

constexpr std::string_view kIntroduction = R"(# Options

<!-- Made by tools/print_options.cpp. Change src/spate/config/options.cpp, not this page. -->

Each option is a flag and a key of the TOML file that `--config` names. A key is the flag without
its dashes, as in `batch-size = 512` or `hidden = [256, 128]`; flags win over the file. `--json`
prints any command's result as [one object](usage.md#json).

The last column says how an option carries over when training continues:

| Mark | `--resume` | `--init-from` |
|---|---|---|
| (none) | May change it | Starts from its default |
| run | Refuses a change | Starts from its default |
| recipe | Refuses a change | Takes the model's value unless it is given |
| fixed | Refuses a change | Takes the model's value, and refuses another |
)";

std::string row(const Option& option) {
  std::vector<std::string_view> commands;
  for (unsigned command = kTrain; command <= kRollback; command *= 2) {
    if ((option.commands & command) != 0) commands.push_back(format_as(Command{command}));
  }
  std::string usage = option.name == "data" ? "" : fmt::format("--{}", option.name);
  if (!usage.empty() && !option.value.empty()) usage += ' ';
  for (const char c : option.value) usage += c == '|' ? "\\|" : std::string(1, c);
  constexpr std::array kMarks = {"", "run", "recipe", "fixed"};
  return fmt::format("| `{}` | {} | {} | {} |\n", usage, option.describe(),
                     fmt::join(commands, ", "), kMarks.at(static_cast<size_t>(option.role)));
}

std::string page() {
  std::string text(kIntroduction);
  Options defaults;
  std::string_view group;
  for (const Option& option : declare(defaults)) {
    if (option.group != group) {
      group = option.group;
      text +=
          fmt::format("\n## {}\n\n| Option | Meaning | Commands | |\n|---|---|---|---|\n", group);
    }
    text += row(option);
  }
  return text;
}

}  // namespace
}  // namespace spate

int main() { fmt::print("{}", spate::page()); }  // NOLINT(bugprone-exception-escape)
