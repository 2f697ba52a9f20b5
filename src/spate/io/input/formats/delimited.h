// Rows of values between delimiters, parsed by Arrow.

#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "spate/io/input/formats/text_source.h"

namespace spate::input {

inline constexpr std::string_view kStrayQuote =
    "a value opens with a quote that is not closed. Close it, and write a quote inside a value as "
    "two";

// The values of one record, unquoted and trimmed.
std::vector<std::string> split_record(std::string_view record, const Dialect& dialect);

TextParser delimited_parser(Header header, const Dialect& dialect, DecimalMark decimal);

}  // namespace spate::input
