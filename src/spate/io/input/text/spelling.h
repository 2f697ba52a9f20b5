// One spelling for each value, whatever wrote it. docs/serving.md has the rules, for clients that
// make keys themselves.

#pragma once

#include <optional>
#include <string>
#include <string_view>

#include "spate/io/input/schema.h"
#include "spate/io/input/text/quantities.h"

namespace spate::input {

constexpr bool is_boolean(Spelling spelling) { return spelling >= Spelling::kTrueFalse; }

constexpr bool prefers_epochs(Spelling spelling) {
  return spelling == Spelling::kEpoch || spelling == Spelling::kLiteral;
}

struct Boolean {
  bool value;
  Spelling spelling;
};

// Of any pair, in any letter case. The text must be as id_text() leaves it.
std::optional<Boolean> parse_boolean(std::string_view text);

// Whether this is a number as a program writes it. 12e45 is not: it may be an ID in hex.
bool is_numeral(std::string_view text);

std::string_view respell(std::string_view text, Spelling spelling, std::string& scratch);

// The text that is hashed. It may lie in `scratch`.
inline std::string_view spell_id(std::string_view text, Spelling spelling, std::string& scratch) {
  constexpr size_t kLongestNull = 4;
  constexpr size_t kUuidLength = 36;
  text = id_text(text);
  if (text.empty()) return text;
  if (spelling == Spelling::kText) {
    if (text.size() > kLongestNull ? text.size() != kUuidLength : is_digit(text.back()))
      return text;
  } else if (spelling == Spelling::kLiteral || spelling == Spelling::kWords ||
             (spelling == Spelling::kNumber && all_digits(text))) {
    return text;
  }
  return respell(text, spelling, scratch);
}

// A feature's number. In a column of booleans, those are 1 and 0. The text must be trimmed.
Number parse_feature(std::string_view text, DecimalMark mark, Spelling spelling);

// How label values are compared: as IDs that are numbers, in lower case, with +1 as 1.
std::string label_text(std::string_view text);

}  // namespace spate::input
