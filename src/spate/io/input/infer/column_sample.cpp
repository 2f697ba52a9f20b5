#include "spate/io/input/infer/column_sample.h"

#include <fmt/format.h>

#include <algorithm>
#include <cmath>
#include <map>
#include <ranges>
#include <set>

#include "spate/base/text.h"
#include "spate/io/input/encode/lists.h"
#include "spate/io/input/infer/column_names.h"
#include "spate/io/input/text/spelling.h"
#include "spate/io/input/text/times.h"

namespace spate::input {
namespace {

// Prose and names have spaces too, and a space after a comma, but no digit in each of their words.
bool is_joined_by(std::string_view text, char separator) {
  if (!text.contains(separator)) return false;
  if (separator != ' ' && !(separator == ',' && text.contains(", "))) return true;
  return std::ranges::all_of(std::views::split(text, separator),
                             [](auto item) { return std::ranges::any_of(item, is_digit); });
}

std::string list_flag(const SchemaColumn& column, char separator) {
  return "--list " + shell_word(fmt::format("{}:{}", column.name, separator));
}

// Cells of text lie a row apart. Several passes go over them, and are quicker if short ones share
// cache lines.
void pack_short_values(Cells& cells) {
  constexpr size_t kShort = 32;
  size_t bytes = 1;
  for (const std::string_view value : cells.values) {
    __builtin_prefetch(value.data());
    bytes += value.size() <= kShort ? value.size() : 0;
  }
  auto* packed = static_cast<char*>(cells.arena.allocate(bytes, 1));
  for (std::string_view& value : cells.values) {
    if (value.size() > kShort) continue;
    value = {packed, value.copy(packed, value.size())};
    packed += value.size();
  }
}

}  // namespace

using namespace std::string_view_literals;

ColumnSample::ColumnSample(Sample sample, SchemaColumn column, std::string_view decimal)
    : is_text_(column.is_text()) {
  for (const auto& records : sample) {
    Part& part = parts_.emplace_back(*records, records->decimal_or(decimal), records->faults);
    records->read_named(column.name, "that the first file has", part.cells);
    pack_short_values(part.cells);
  }
  if (column.separator.empty() && !is_text_) find_hive_separators(column);
  separator_ = column.separator;
  const bool is_list = holds_printed_lists();
  for (Part& part : parts_) split_lists(column, is_list, part.decimal, part.cells, part.faults);
}

// A list of one item does not show them, so the schema has to. Binary IDs may have those bytes too,
// but among other control bytes.
void ColumnSample::find_hive_separators(SchemaColumn& column) const {
  bool is_binary = false;
  bool has_items = false;
  bool has_weights = true;
  for_each_value([&](std::string_view text, const Part& part) {
    const auto is_control = [](unsigned char byte) { return byte < '\t'; };
    if (is_binary || std::ranges::none_of(text, is_control)) return;
    is_binary = text.find_first_of("\0\1\4\5\6\7"sv) != std::string_view::npos;
    has_items = true;
    const size_t last = text.rfind(kHiveMapSeparator);
    has_weights = has_weights && last != std::string_view::npos &&
                  parse_number(text.substr(last + 1), part.decimal).state == Number::State::kValue;
  });
  if (is_binary || !has_items) return;
  column.separator = kHiveSeparator;
  column.weighted = has_weights;
}

// Brackets round one value, as in [deleted], may be part of it.
bool ColumnSample::holds_printed_lists() const {
  bool several = false;
  const bool all = all_values([&](std::string_view text, const Part& part) {
    if (part.cells.is_list() || is_missing(text)) return true;
    several = several || text.find_first_of(", ") != std::string_view::npos;
    return is_printed_list(text);
  });
  return all && several;
}

Spelling ColumnSample::spelling() const {
  if (is_text_) return Spelling::kWords;
  return boolean_spelling().value_or(holds_numerals() ? Spelling::kNumber : Spelling::kText);
}

// Letters may be the codes of categories, so they count only as a whole pair, and alone in a chunk.
std::optional<Spelling> ColumnSample::boolean_spelling() const {
  const auto is_letter = [](Spelling spelling) { return spelling >= Spelling::kTF; };
  std::set<std::pair<Spelling, bool>> seen;
  std::map<const Part*, Spelling> first_of_part;
  std::string scratch;
  const bool all = all_values([&](std::string_view text, const Part& part) {
    if (is_missing(text)) return true;
    const auto boolean = parse_boolean(spell_id(text, Spelling::kNumber, scratch));
    if (!boolean) return false;
    const Spelling first = first_of_part.try_emplace(&part, boolean->spelling).first->second;
    seen.emplace(boolean->spelling, boolean->value);
    return first == boolean->spelling || !(is_letter(first) || is_letter(boolean->spelling));
  });
  if (!all || seen.empty()) return std::nullopt;
  const auto words =
      std::ranges::find_if(seen, [](auto one) { return one.first != Spelling::kOneZero; });
  const Spelling spelling = words != seen.end() ? words->first : Spelling::kOneZero;
  const bool is_pair = seen.contains({spelling, true}) && seen.contains({spelling, false});
  return is_pair || !is_letter(spelling) ? std::optional(spelling) : std::nullopt;
}

// One writer spells a number in one way. So a chunk that has 1.1 and 1.10 has versions.
bool ColumnSample::holds_numerals() const {
  bool any = false;
  std::map<std::pair<const Part*, std::string>, std::string_view> written;
  std::string scratch;
  const bool all = all_values([&](std::string_view text, const Part& part) {
    if (!is_digit(text.back()) && is_missing(text)) return true;
    any = true;
    text = id_text(text);
    if (all_digits(text)) return true;
    const std::string spelt(respell(text, Spelling::kNumber, scratch));
    return is_numeral(text) && written.try_emplace({&part, spelt}, text).first->second == text;
  });
  return all && any;
}

bool ColumnSample::has_times_for_weights() const {
  int64_t weights = 0;
  int64_t times = 0;
  for (const Part& part : parts_) {
    weights += std::ssize(part.cells.weights);
    times += std::ranges::count_if(part.cells.weights, [](double weight) {
      return std::ranges::any_of(std::array{1.0, 1e3, 1e6, 1e9},
                                 [&](double unit) { return is_plausible_event(weight / unit); });
    });
  }
  return nearly_all(times, weights);
}

std::string doubt_joined_ids(const ColumnSample& sample, const SchemaColumn& column) {
  constexpr std::string_view kSeparators = "|^;, ";
  int64_t values = 0;
  std::map<char, int64_t> joined;
  sample.for_each_value([&](std::string_view text, const ColumnSample::Part& /*part*/) {
    ++values;
    if (std::ranges::all_of(text,
                            [](char c) { return c > ';' ? c != '|' && c != '^' : is_digit(c); }))
      return;
    const auto found = std::ranges::find_if(kSeparators, std::bind_front(is_joined_by, text));
    if (found != kSeparators.end()) ++joined[*found];
  });
  for (const auto [separator, count] : joined) {
    if (4 * count <= values) continue;
    return fmt::format(
        "column {} looks like lists, but each value is read as one ID. To split it, pass {}",
        quote(column.name), list_flag(column, separator));
  }
  return "";
}

// Fractions would sooner or later start with a 0, or else all have one length.
std::string doubt_decimal_commas(const ColumnSample& sample, const SchemaColumn& column) {
  std::string_view example;
  bool only_numbers = false;
  std::set<size_t> lengths;
  sample.for_each_value([&](std::string_view text, const ColumnSample::Part& part) {
    if (only_numbers) return;
    const size_t comma = text.find(',');
    const std::string_view fraction = comma == std::string_view::npos ? "" : text.substr(comma + 1);
    lengths.insert(fraction.size());
    if (example.empty() && !fraction.empty()) example = text;
    only_numbers = part.records.delimiter == ";" || fraction.starts_with('0') ||
                   !(all_digits(text.substr(0, comma)) || is_missing(text));
  });
  if (only_numbers || example.empty() || lengths.size() == 1) return "";
  return fmt::format(
      "column {} has values such as {}, each read as a number with a decimal comma. If they are "
      "lists, pass {}",
      quote(column.name), quote(example), list_flag(column, ','));
}

// Beside 1:02:03, a time of day may leave out its seconds, and a video's length its hours.
std::string doubt_clocks(const ColumnSample& sample, const SchemaColumn& column) {
  std::string_view example;
  bool has_three_parts = false;
  sample.for_each_value([&](std::string_view text, const ColumnSample::Part& part) {
    const auto colons = std::ranges::count(text, ':');
    has_three_parts = has_three_parts || colons == 2;
    if (colons == 1 && example.empty() && parse_quantity(text, part.decimal).value > kSecondsPerDay)
      example = text;
  });
  if (example.empty() || !has_three_parts) return "";
  return fmt::format(
      "column {} has values such as {}, read as hours and minutes. If they are minutes and "
      "seconds, write their hours too",
      quote(column.name), quote(example));
}

std::string doubt_rounded_ids(const ColumnSample& sample, const SchemaColumn& column, Hint hint) {
  // A spreadsheet shows a number of 12 digits or more as 1.23457E+11, and saves what it shows.
  const auto exact_below = [&](std::string_view text) {
    return hint == Hint::kFloat32                     ? 0x1p24
           : text.contains("E+") && text.size() <= 11 ? 1e11
                                                      : 0x1p53;
  };
  std::string_view example;
  sample.for_each_value([&](std::string_view text, const ColumnSample::Part& /*part*/) {
    if (!example.empty() || !text.contains('.') || !is_numeral(text)) return;
    if (std::abs(parse_number(text, DecimalMark::kPoint).value) > exact_below(text)) example = text;
  });
  if (example.empty()) return "";
  return fmt::format(
      "column {} holds IDs as floats that have too few digits for them, such as {}, so some have "
      "probably merged. Export it again as integers or text",
      quote(column.name), quote(example));
}

}  // namespace spate::input
