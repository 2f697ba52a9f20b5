#include "spate/io/input/records.h"

#include <fmt/ranges.h>

#include <algorithm>

#include "spate/base/error.h"
#include "spate/base/text.h"
#include "spate/io/input/limits.h"

namespace spate::input {

void Cells::clear() {
  values.clear();
  offsets.clear();
  weights.clear();
  arena.release();
}

std::string_view Cells::store(std::string_view text) {
  if (text.empty()) return {};
  char* copy = static_cast<char*>(arena.allocate(text.size(), 1));
  return {copy, text.copy(copy, text.size())};
}

void Faults::add(int64_t row, FunctionRef<std::string()> reason) {
  if (has(row)) return;
  if (row >= std::ssize(bad_)) bad_.resize(row + 1);
  bad_[row] = true;
  if (count_++ == 0 || row < first_) {
    first_ = row;
    reason_ = reason();
  }
}

void Header::add(std::string name, Hint hint) {
  if (names_.size() == kMaxColumns) {
    throw InputError("{} has more columns than the limit of {}. Check --format", file_name_,
                     format_count(kMaxColumns));
  }
  const auto note = [place = names_.size()](Index& index, std::string key) {
    const auto [at, is_new] = index.try_emplace(std::move(key), place);
    if (!is_new && !at->second.second) at->second.second = place;
  };
  note(exact_, name);
  note(folded_, fold(name));
  names_.push_back(std::move(name));
  hints_.push_back(hint);
}

std::optional<size_t> Header::find(std::string_view name) const {
  const auto exact = exact_.find(name);
  const auto folded = exact == exact_.end() ? folded_.find(fold(name)) : folded_.end();
  if (exact == exact_.end() && folded == folded_.end()) return std::nullopt;
  const auto& [first, second] = (exact != exact_.end() ? exact : folded)->second;
  if (!second) return first;
  throw InputError("{}: columns {} and {} are both named {}. Rename one.{}", file_name_, first + 1,
                   *second + 1, quote(name), header_advice());
}

size_t Header::require(std::string_view name, std::string_view role) const {
  if (const auto column = find(name)) return *column;
  const std::string_view advice = header_advice();
  throw InputError("{} has no column {} {}. Its columns are {}.{}", file_name_, quote(name), role,
                   quote_some(names_), advice.empty() ? suggest(name, names_) : advice);
}

std::string_view Header::header_advice() const {
  const auto is_number = [](const std::string& name) {
    return parse_number(name, DecimalMark::kPoint).state == Number::State::kValue;
  };
  return style_ == Style::kFlat && std::ranges::any_of(names_, is_number)
             ? " If the first line is data, pass --no-header: the columns are then c1, c2, ..."
             : "";
}

void Records::require_readable(size_t column) const {
  const UnreadableColumn found = {header->names()[column], unreadable(column)};
  if (!found.holds.empty()) refuse_columns(header->file_name(), {&found, 1});
}

void Records::read_named(std::string_view name, std::string_view role, Cells& cells) const {
  if (header->style() == Header::Style::kSparse && !header->find(name)) {
    cells.clear();
    cells.values.resize(rows);
  } else {
    read(header->require(name, role), cells);
  }
}

DecimalMark Records::decimal_or(std::string_view stored) const {
  const bool settled = decimal == DecimalMark::kPoint || decimal == DecimalMark::kComma;
  if (settled || delimiter.empty() || stored.empty()) return decimal;
  if (stored == "point") return DecimalMark::kPoint;
  // What writes commas between values seldom writes them in numbers.
  return delimiter == "," ? DecimalMark::kUnknown : DecimalMark::kComma;
}

void refuse_columns(const std::string& file_name, std::span<const UnreadableColumn> columns) {
  std::vector<std::string> causes;
  std::vector<std::string_view> names;
  for (const auto& [name, holds] : columns) {
    causes.push_back(fmt::format("column {} holds {}", quote(name), holds));
    names.push_back(name);
  }
  throw InputError("{}: {}. Reshape that, or leave it out with --ignore {}", file_name,
                   fmt::join(causes, "; "), shell_word(fmt::to_string(fmt::join(names, ","))));
}

std::string quote_some(std::span<const std::string> values) {
  constexpr size_t kShown = 8;
  std::string text;
  for (const std::string& value : values.first(std::min(kShown, values.size()))) {
    text += (text.empty() ? "" : ", ") + quote(value);
  }
  if (values.size() > kShown) text += fmt::format(" and {} more", values.size() - kShown);
  return text;
}

}  // namespace spate::input
