// Takes a short text apart from its front.

#pragma once

#include <cstdint>
#include <string_view>

#include "spate/io/input/text/values.h"

namespace spate::input {

struct DigitRun {
  int64_t value = 0;
  size_t length = 0;
};

struct TextCursor {
  std::string_view rest;

  bool done() const { return rest.empty(); }

  bool take(std::string_view word) {
    const bool found = rest.starts_with(word);
    if (found) rest.remove_prefix(word.size());
    return found;
  }

  // Returns what it passed.
  std::string_view skip(std::string_view any_of) {
    const std::string_view passed = rest.substr(0, rest.find_first_not_of(any_of));
    rest.remove_prefix(passed.size());
    return passed;
  }

  DigitRun digits(size_t most) {
    DigitRun run;
    for (; run.length < most && !done() && is_digit(rest[0]); ++run.length) {
      run.value = run.value * 10 + (rest[0] - '0');
      rest.remove_prefix(1);
    }
    return run;
  }

  // The fraction of a second that follows, if any.
  int64_t nanoseconds() {
    if (!take(".") && !take(",")) return 0;
    DigitRun fraction = digits(9);
    for (; fraction.length < 9; ++fraction.length) fraction.value *= 10;
    return fraction.value;
  }
};

}  // namespace spate::input
