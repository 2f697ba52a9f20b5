#include "spate/io/input/options.h"

#include <fmt/ranges.h>

#include <algorithm>

#include "spate/base/error.h"
#include "spate/base/text.h"
#include "spate/io/input/encode/labels.h"
#include "spate/io/input/encode/lists.h"
#include "spate/io/input/join/side_file.h"

namespace spate::input {
namespace {

void check_choice(std::string_view flag, const std::string& value,
                  const std::vector<std::string>& choices) {
  if (value.empty() || std::ranges::contains(choices, value)) return;
  throw InputError("{} must be one of {}, not {}.{}", flag, fmt::join(choices, ", "), quote(value),
                   suggest(value, choices));
}

void check_kind_of_model(const InputOptions& options) {
  if (options.user.empty() != options.item.empty())
    throw InputError("--user and --item go together: each row is one user taking one item");
  const bool has_targets = !options.label.empty() || !options.regress.empty();
  if (!options.user.empty() && (has_targets || !options.rank.empty() || !options.group.empty())) {
    throw InputError(
        "--user and --item are for events that have no label. To predict a column, leave those "
        "two out; to recommend, keep only the rows of what was taken");
  }
}

}  // namespace

void check_options(const InputOptions& options) {
  check_kind_of_model(options);
  check_choice("--format", options.format, input_formats());
  check_choice("--decimal", options.decimal, {"point", "comma"});
  check_choice("--date-order", options.date_order, {"dmy", "mdy", "ymd"});
  check_choice("--numbers", options.numbers, {"embed", "plain"});
  check_choice("--pooling", options.pooling, {"sum", "mean"});
  if (options.max_bad_rows < 0) {
    throw InputError("--max-bad-rows must be 0 or more, not {}", options.max_bad_rows);
  }
  if (options.delimiter.find_first_of("\"\r\n") != std::string::npos) {
    throw InputError("--delimiter cannot hold a quote or a line end, as {} does",
                     quote(options.delimiter));
  }
  for (const std::string& text : options.list) std::ignore = ListFlag(text, {});
  for (const std::string& text : options.join) std::ignore = JoinFlag(text);
  const std::vector<std::string> negative = label_texts(options.negative);
  for (const std::string& value : label_texts(options.positive)) {
    if (!std::ranges::contains(negative, value)) continue;
    throw InputError("{} is in both --positive and --negative. Choose one", quote(value));
  }
}

}  // namespace spate::input
