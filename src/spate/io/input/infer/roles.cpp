#include "spate/io/input/infer/roles.h"

#include <algorithm>
#include <ranges>

#include "spate/base/error.h"
#include "spate/base/text.h"
#include "spate/io/input/encode/lists.h"
#include "spate/io/input/infer/events.h"
#include "spate/io/input/infer/label_values.h"
#include "spate/io/input/join/side_file.h"

namespace spate::input {
namespace {

using Kind = SchemaColumn::Kind;

std::optional<size_t> usual_label(const Header& header) {
  for (size_t i = 0; i < header.names().size(); ++i) {
    if (header.hint(i) == Hint::kLabel) return i;
  }
  for (const std::string_view name : {"label", "click", "clicked"}) {
    if (const auto column = header.find(name)) return column;
  }
  return std::nullopt;
}

// Otherwise it says yes or no.
bool holds_grades(Sample sample, const std::string& column, const InputOptions& options) {
  if (!options.positive.empty() || !options.negative.empty()) return false;
  const auto values = regression_labels_in(sample, column, options.decimal);
  const auto all = values | std::views::join;
  const auto is_grade = [](double value) { return value > 0 && value != 1; };
  const auto is_below_0 = [](double value) { return value < 0; };
  if (std::ranges::none_of(all, is_grade)) return false;
  if (std::ranges::none_of(all, is_below_0)) return true;
  throw InputError("{}: column {} has grades below 0. For --rank, let 0 be the least",
                   sample.front()->header->file_name(), quote(column));
}

}  // namespace

Roles::Roles(const Header& header, Sample sample, const InputOptions& options)
    : header_(header), flags_(header.names().size()) {
  for (size_t i = 0; i < header.names().size(); ++i) {
    priors_.push_back({{.name = header.names()[i], .kind = Kind::kId}, header.hint(i)});
    priors_.back().knows_decimal = !options.decimal.empty();
  }
  for (const auto& name : options.label) predict(claim(name, "--label"), kLogistic);
  for (const auto& name : options.regress) predict(claim(name, "--regress"), kSquaredError);
  if (!options.weight.empty()) claim(options.weight, "--weight").column.kind = Kind::kWeight;
  for (const auto& name : options.ignore) ignore(name);
  for (const auto& name : options.numeric) claim(name, "--numeric").asked = Prior::Asked::kNumeric;
  for (const auto& name : options.categorical) {
    claim(name, "--categorical").asked = Prior::Asked::kCategorical;
  }
  for (const auto& name : options.text) claim(name, "--text").asked = Prior::Asked::kText;
  for (const std::string& text : options.join)
    priors_[header.require(JoinFlag(text).key, "for --join")].is_id = true;
  for (const std::string& text : options.list) {
    const ListFlag flag(text, header.names());
    SchemaColumn& column = priors_[header.require(flag.column, "for --list")].column;
    column.separator = flag.separator;
    column.weight_separator = flag.weight_separator;
  }
  if (!options.time.empty()) priors_[header.require(options.time, "for --time")].is_time = true;

  for (const std::string& names : options.share) share(names);

  if (!options.rank.empty() || !options.group.empty()) rank(sample, options);
  if (!options.user.empty()) {
    claim_ids(options.user, "--user");
    claim_ids(options.item, "--item");
    if (!options.time.empty() && flags_[*header.find(options.time)] != "--ignore")
      claim(options.time, "--time");
  }
  if (targets_.empty()) take_usual_label(sample, !options.user.empty());
  for (size_t i = 0; i < priors_.size(); ++i) {
    if (!flags_[i].empty()) continue;
    if (header.hint(i) == Hint::kRowName || header.hint(i) == Hint::kFixedPartition)
      priors_[i].column.kind = Kind::kIgnored;
    if (header.hint(i) == Hint::kWeight)
      priors_[i].column.kind = options.weight.empty() ? Kind::kWeight : Kind::kIgnored;
  }
}

void Roles::predict(Prior& prior, const Objective& objective) {
  if (std::exchange(prior.column.kind, Kind::kLabel) == Kind::kLabel) return;
  targets_.push_back({.name = prior.column.name, .objective = &objective});
}

// It takes every column of that name, or else the fields of a struct that no other flag names.
void Roles::ignore(const std::string& name) {
  const std::vector<std::string>& names = header_.names();
  const bool is_repeated = std::ranges::count(names, name) > 1;
  const std::string prefix = fold(name) + '.';
  const auto is_meant = [&](const std::string& other) {
    return is_repeated ? other == name : fold(other).starts_with(prefix);
  };
  if (!is_repeated && (header_.find(name) || std::ranges::none_of(names, is_meant))) {
    claim(name, "--ignore").column.kind = Kind::kIgnored;
    return;
  }
  for (size_t i = 0; i < names.size(); ++i) {
    if (is_meant(names[i]) && flags_[i].empty()) priors_[i].column.kind = Kind::kIgnored;
  }
}

void Roles::share(const std::string& names) {
  std::vector<Prior*> group;
  for (const auto name : std::views::split(names, ',')) {
    const std::string text(name.begin(), name.end());
    const size_t column = header_.require(text, "for --share");
    const bool is_claimed = flags_[column] == "--categorical" || flags_[column] == "--text";
    Prior& prior = is_claimed ? priors_[column] : claim(text, "--share");
    if (!prior.column.shares.empty()) {
      throw InputError("--share names column {} twice. Name all that share with it in one list",
                       quote(text));
    }
    if (!is_claimed) prior.asked = Prior::Asked::kCategorical;
    group.push_back(&prior);
    prior.column.shares = group.front()->column.name;
  }
  if (group.size() < 2) {
    throw InputError("--share takes two columns or more, as in --share item,history, not {}",
                     quote(names));
  }
}

Prior& Roles::claim(const std::string& name, std::string_view flag) {
  const size_t column = header_.require(name, fmt::format("for {}", flag));
  if (!flags_[column].empty() && flags_[column] != flag) {
    throw InputError("column {} is named by both {} and {}. Choose one", quote(name),
                     flags_[column], flag);
  }
  flags_[column] = flag;
  return priors_[column];
}

// --categorical may say again that they are IDs.
size_t Roles::claim_ids(const std::string& name, std::string_view flag) {
  const size_t column = header_.require(name, fmt::format("for {}", flag));
  if (flags_[column] == "--categorical") flags_[column] = {};
  claim(name, flag).asked = Prior::Asked::kCategorical;
  return column;
}

void Roles::rank(Sample sample, const InputOptions& options) {
  if (options.rank.empty())
    throw InputError("--group is for ranking. Name the column to rank by with --rank");
  if (!targets_.empty())
    throw InputError("--rank names the one column to learn from. Leave out --label and --regress");
  if (options.group.empty() && !header_.find("qid"))
    throw InputError(
        "--rank needs --group, the column of the requests within which rows are ranked");
  Prior& grades = claim(options.rank, "--rank");
  predict(grades, holds_grades(sample, grades.column.name, options) ? kSquaredError : kLogistic);
  group_ = claim_ids(options.group.empty() ? "qid" : options.group, "--group");
}

void Roles::take_usual_label(Sample sample, bool has_events) {
  const std::optional<size_t> label = usual_label(header_);
  if (!label || !flags_[*label].empty()) return;
  if (!has_events) return predict(priors_[*label], kLogistic);
  const std::string& name = priors_[*label].column.name;
  if (sample.front()->has(name)) refuse_labelled_events(sample, name);
}

}  // namespace spate::input
