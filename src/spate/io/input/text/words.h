// Free text as its words. docs/serving.md has the rule, for clients that make keys themselves.

#pragma once

#include <optional>
#include <string>
#include <string_view>
#include <vector>

namespace spate::input {

// In Unicode's form NFKC, with its case folded. Nothing if it is not UTF-8.
std::optional<std::string> fold_text(std::string_view text);

// Chinese and Japanese have no spaces, so each such character is taken for a word.
bool is_han(std::string_view word);

// Appends the words of UTF-8 text: its runs of letters, marks and digits, as views of it.
void append_words(std::string_view text, std::vector<std::string_view>& words);

}  // namespace spate::input
