#include "spate/io/input/text/spelling.h"

#include <algorithm>
#include <array>
#include <charconv>

#include "spate/io/input/text/text_cursor.h"

namespace spate::input {
namespace {

struct BooleanPair {
  Spelling spelling;
  std::string_view yes;
  std::string_view no;
};

constexpr std::array<BooleanPair, 5> kBooleanPairs = {{{Spelling::kTrueFalse, "true", "false"},
                                                       {Spelling::kYesNo, "yes", "no"},
                                                       {Spelling::kOneZero, "1", "0"},
                                                       {Spelling::kTF, "t", "f"},
                                                       {Spelling::kYN, "y", "n"}}};

// What programs write for a null. NA and None may be a country and an answer.
bool is_null(std::string_view text) {
  constexpr std::array<std::string_view, 7> kNulls = {"\\N", "NULL", "null", "NaN",
                                                      "nan", "<NA>", "#N/A"};
  return std::ranges::contains(kNulls, text);
}

bool is_uuid(std::string_view text) {
  constexpr std::string_view kShape = "xxxxxxxx-xxxx-xxxx-xxxx-xxxxxxxxxxxx";
  return std::ranges::equal(text, kShape, [](char c, char wanted) {
    return wanted == '-' ? c == '-' : is_digit(c) || ((c | 0x20) >= 'a' && (c | 0x20) <= 'f');
  });
}

// With no exponent and no zeros at the end of its fraction. Only a float is written with an
// exponent, so no other numeral passes through one.
std::string_view plain_numeral(std::string_view text, std::string& scratch) {
  if (text.find_first_of("eE") != std::string_view::npos) {
    const Number number = parse_number(text, DecimalMark::kPoint);
    if (number.state != Number::State::kValue) return text;
    std::array<char, 352> digits;  // enough for any double
    const auto written =
        std::to_chars(digits.begin(), digits.end(), number.value, std::chars_format::fixed);
    text = scratch.assign(digits.data(), written.ptr);
  } else if (text.contains('.')) {
    text = text.substr(0, text.find_last_not_of('0') + 1);
    if (text.ends_with('.')) text.remove_suffix(1);
  }
  return text == "-0" ? "0" : text;
}

}  // namespace

std::optional<Boolean> parse_boolean(std::string_view text) {
  for (const auto& [spelling, yes, no] : kBooleanPairs) {
    if (equal_in_any_case(text, yes)) return Boolean{true, spelling};
    if (equal_in_any_case(text, no)) return Boolean{false, spelling};
  }
  return std::nullopt;
}

bool is_numeral(std::string_view text) {
  constexpr std::string_view kDigits = "0123456789";
  TextCursor rest{text};
  rest.take("-");
  const std::string_view whole = rest.skip(kDigits);
  if (whole.empty() || (whole.size() > 1 && whole.starts_with('0'))) return false;
  const bool has_point = rest.take(".");
  if (has_point && rest.skip(kDigits).empty()) return false;
  if (rest.done()) return true;
  if (!rest.take("e") && !rest.take("E")) return false;
  return (rest.take("+") || rest.take("-") || has_point) && all_digits(rest.rest);
}

std::string_view respell(std::string_view text, Spelling spelling, std::string& scratch) {
  if (spelling == Spelling::kText ? is_null(text) : is_missing(text)) return {};
  if (is_uuid(text)) return scratch = fold(text);
  if (spelling != Spelling::kText && is_numeral(text)) text = plain_numeral(text, scratch);
  if (const auto boolean = is_boolean(spelling) ? parse_boolean(text) : std::nullopt) {
    const auto* pair = std::ranges::find(kBooleanPairs, spelling, &BooleanPair::spelling);
    return boolean->value ? pair->yes : pair->no;
  }
  return text;
}

Number parse_feature(std::string_view text, DecimalMark mark, Spelling spelling) {
  const Number number = parse_quantity(text, mark);
  if (number.state != Number::State::kText || !is_boolean(spelling)) return number;
  const std::optional<Boolean> boolean = parse_boolean(text);
  return boolean ? Number{Number::State::kValue, boolean->value ? 1.0 : 0.0} : number;
}

std::string label_text(std::string_view text) {
  text = id_text(text);
  if (text.starts_with('+') && is_integer(text)) text.remove_prefix(1);
  std::string scratch;
  return fold(text.size() > 1 && is_numeral(text) ? plain_numeral(text, scratch) : text);
}

}  // namespace spate::input
