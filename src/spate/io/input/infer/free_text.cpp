#include "spate/io/input/infer/free_text.h"

#include <algorithm>
#include <ranges>
#include <unordered_map>

#include "spate/io/input/text/words.h"

namespace spate::input {
namespace {

bool may_have_words(std::string_view text) {
  return std::ranges::any_of(text, [](unsigned char byte) { return byte == ' ' || byte >= 0x80; });
}

// Only spaces part them here, for a path or a code has punctuation too. What has a digit is no
// word, and a Chinese word has about two characters.
double count_plain_words(std::string_view text) {
  double count = 0;
  std::vector<std::string_view> words;
  for (const auto piece : std::views::split(text, ' ')) {
    words.clear();
    append_words(std::string_view(piece), words);
    if (const int64_t han = std::ranges::count_if(words, is_han); han > 0) {
      count += static_cast<double>(han) / 2;
    } else if (!words.empty() && std::ranges::none_of(piece, is_digit)) {
      ++count;
    }
  }
  return count;
}

}  // namespace

// A title repeats as a whole too, in every row of its item. But titles are many, and longer than
// the names of places. Short texts, as queries are, count if new ones keep coming.
bool is_free_text(const ColumnSample& sample) {
  constexpr double kFewestTexts = 20;
  constexpr double kManyTexts = 100;
  constexpr double kLeastNewShare = 0.1;
  constexpr size_t kLongestCounted = 256;  // bytes

  double rows = 0;
  bool any = false;
  sample.for_each_value([&](std::string_view text, const ColumnSample::Part& /*part*/) {
    ++rows;
    any = any || may_have_words(text);
  });
  if (!any) return false;
  std::unordered_map<std::string_view, int64_t> counts;
  sample.for_each_value(
      [&](std::string_view text, const ColumnSample::Part& /*part*/) { ++counts[text]; });

  double words = 0;
  double seen_once = 0;  // over the rows, the chance that the next value is new
  for (const auto& [text, count] : counts) {
    if (!valid_utf8(text)) return false;
    words += count_plain_words(text.substr(0, kLongestCounted));
    seen_once += count == 1 ? 1 : 0;
  }
  const auto texts = static_cast<double>(counts.size());
  return (texts >= kManyTexts && words >= 3 * texts) ||
         (texts >= kFewestTexts && words >= 1.8 * texts && seen_once >= kLeastNewShare * rows);
}

}  // namespace spate::input
