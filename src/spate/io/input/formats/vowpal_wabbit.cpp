// Vowpal Wabbit's text: [label [weight [base]]] [tag]|namespace[:scale] feature[:value] ... |...
// Each namespace is a column of IDs, weighted by the values.

#include <fmt/format.h>

#include <algorithm>
#include <array>
#include <ranges>

#include "spate/io/input/formats/lines.h"

namespace spate::input {
namespace {

// A tag touches the first bar, or starts with an apostrophe.
std::string parse_vw_label(Words words, bool touches_bar, RowSink& row) {
  if (!words.empty() && (touches_bar || words.back().starts_with('\''))) {
    row.add("tag", Hint::kRowName, words.back().substr(words.back().starts_with('\'') ? 1 : 0));
    words = words.first(words.size() - 1);
  }
  const auto is_number = [](std::string_view word) { return finite_number(word).has_value(); };
  if (words.size() > 3 || !std::ranges::all_of(words, is_number)) {
    return "what is before the first | is not a label, a weight and a tag. Spate reads Vowpal "
           "Wabbit's simple labels only";
  }
  if (!words.empty()) row.add("label", Hint::kLabel, words[0]);
  if (words.size() > 1) row.add("weight", Hint::kWeight, words[1]);
  return "";
}

class Namespace {
 public:
  // Takes what lies between spaces and bars. Returns whether it is sound.
  bool add(std::string_view word, bool follows_bar, RowSink& row) {
    const size_t colon = word.find(':');
    const bool has_value = colon != std::string_view::npos;
    std::optional<float> value = has_value ? finite_number(word.substr(colon + 1)) : std::nullopt;
    if (has_value && !value) return false;
    const std::string_view name = word.substr(0, colon);
    if (follows_bar) {
      const bool is_taken = std::ranges::any_of(std::array{"label", "weight", "tag"},
                                                std::bind_front(equal_in_any_case, name));
      name_ = name.empty() ? "features" : (is_taken ? "|" : "") + std::string(name);
      scale_ = value;
    } else if (!word.empty()) {
      if (scale_) value = *scale_ * value.value_or(1);
      row.add(name_, Hint::kId, name, value);
    }
    return true;
  }

 private:
  std::string name_;
  std::optional<float> scale_;
};

std::string parse_vw(Words words, RowSink& row) {
  const auto first = std::ranges::find_if(words, [](auto word) { return word.contains('|'); });
  if (first == words.end())
    return "the row has no |, as Vowpal Wabbit's rows do. Correct it, or check --format";
  std::vector<std::string_view> label(words.begin(), first);
  const std::string_view tag = first->substr(0, first->find('|'));
  if (!tag.empty()) label.push_back(tag);
  if (std::string fault = parse_vw_label(label, !tag.empty(), row); !fault.empty()) return fault;

  Namespace space;
  for (auto word = first; word != words.end(); ++word) {
    bool follows_bar = false;
    for (const auto part : std::views::split(word->substr(word == first ? tag.size() : 0), '|')) {
      if (space.add(std::string_view(part), std::exchange(follows_bar, true), row)) continue;
      return fmt::format("{} has a colon with no number after it. Correct it", quote(*word));
    }
  }
  return "";
}

// A table may have bars between its values, but it has a header or --no-header, and no label that
// a space parts from the first bar.
bool recognises_vw(const Preview& preview) {
  if (preview.reading.options.no_header) return false;
  const auto lines = first_words(preview, /*comments=*/false);
  const auto is_example = [](Words words) {
    const bool starts_well = finite_number(words.front()) || words.front().starts_with('|') ||
                             words.front().starts_with('\'');
    return starts_well && words.back() != "|" && parses(words, parse_vw, /*fewest_values=*/1);
  };
  return !lines.empty() && is_example(lines.front()) &&
         2 * std::ranges::count_if(lines, is_example) >= std::ssize(lines);
}

std::unique_ptr<Source> open_vw(Preview& preview) {
  return open_lines(preview, Header(preview.file.name, "vw", Header::Style::kSparse), parse_vw,
                    /*comments=*/false);
}

}  // namespace

extern const Format kVowpalWabbit = {"vw", recognises_vw, open_vw};

}  // namespace spate::input
