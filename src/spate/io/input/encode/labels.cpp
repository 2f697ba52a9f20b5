#include "spate/io/input/encode/labels.h"

#include <fmt/format.h>

#include <algorithm>

#include "spate/base/error.h"
#include "spate/base/text.h"
#include "spate/io/input/records.h"

namespace spate::input {
namespace {

std::vector<std::string> merged(std::vector<std::string> known,
                                const std::vector<std::string>& more,
                                const std::vector<std::string>& fewer) {
  for (const std::string& value : label_texts(fewer)) std::erase(known, value);
  known.insert(known.end(), more.begin(), more.end());
  return label_texts(std::move(known));
}

bool all_mean(const std::vector<std::string>& values, bool truth) {
  return std::ranges::all_of(values, [&](const std::string& value) {
    const std::optional<Boolean> boolean = parse_boolean(value);
    return boolean ? boolean->value == truth : value == "-1" && !truth;
  });
}

}  // namespace

std::vector<std::string> label_texts(std::vector<std::string> values) {
  std::ranges::transform(values, values.begin(), label_text);
  std::ranges::sort(values);
  values.erase(std::ranges::unique(values).begin(), values.end());
  return values;
}

std::vector<Target> targets_as_named(const Schema& schema, const InputOptions& options) {
  std::vector<Target> targets = schema.targets;
  const auto rename = [&](std::string_view flag, const std::vector<std::string>& given,
                          bool regression) {
    const std::vector<std::string> known = schema.target_names(regression);
    if (given.empty() || std::ranges::is_permutation(given, known)) return;
    if (given.size() != known.size()) {
      throw InputError("{} names {}, but the model has {}. Name one for each, in that order", flag,
                       counted(std::ssize(given), "column"),
                       known.empty() ? "none" : quote_some(known));
    }
    for (auto name = given.begin(); Target& target : targets) {
      if (target.is_regression() == regression) target.name = *name++;
    }
  };
  rename("--label", options.label, false);
  rename("--regress", options.regress, true);
  return targets;
}

Labels::Labels(const Schema& schema, const InputOptions& options)
    : positive_(merged(schema.positive, options.positive, options.negative)),
      negative_(merged(schema.negative, options.negative, options.positive)) {
  for (const bool truth : {true, false}) {
    if (!positive_.empty() && all_mean(positive_, truth) && all_mean(negative_, !truth))
      true_is_positive_ = truth;
  }
  for (size_t digit = 0; digit < digits_.size(); ++digit)
    digits_[digit] = work_out(fmt::to_string(digit));
}

std::optional<bool> Labels::work_out(std::string_view text) const {
  const std::string value = label_text(text);
  if (std::ranges::contains(negative_, value)) return false;
  if (std::ranges::contains(positive_, value)) return true;
  // Beside -1 and 1, a 0 is as likely to mean "unknown".
  const bool may_be_third = value == "0" && std::ranges::contains(negative_, "-1");
  const std::optional<Boolean> boolean = parse_boolean(value);
  if (!boolean || !true_is_positive_ || may_be_third) return std::nullopt;
  return boolean->value == *true_is_positive_;
}

std::string Labels::refusal(std::string_view column, std::string_view text) const {
  if (text.empty()) {
    return fmt::format("the label in column {} is missing. Fill it in", quote(column));
  }
  if (fold(text) == fold(column)) return "the row repeats the header. Remove it";
  return fmt::format(
      "the label in column {} is {}, which is neither positive ({}) nor negative ({}). Correct it, "
      "or name it with --positive or --negative{}",
      quote(column), quote(text), quote_some(positive_),
      negative_.empty() ? "none was in the sample" : quote_some(negative_),
      all_digits(text) ? ". For grades to rank by, use --rank" : "");
}

}  // namespace spate::input
