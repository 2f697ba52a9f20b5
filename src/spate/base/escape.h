// The filter for text on its way out of the program, which may quote any file's name or contents.

#pragma once

#include <string>
#include <string_view>

namespace spate {

// Spells out, as \x1b or \u009b, what a terminal would act on: control characters other than those
// in `kept`, overrides of the text's direction, and bytes that are not UTF-8. All else is left as
// it is, so filtering twice changes nothing, and JSON keeps its meaning.
std::string escape_controls(std::string_view text, std::string_view kept = "");

}  // namespace spate
