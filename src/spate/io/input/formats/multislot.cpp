// Paddle's MultiSlot: for each slot in turn, a count and that many values.

#include <algorithm>
#include <charconv>

#include "spate/base/error.h"
#include "spate/io/input/formats/lines.h"

namespace spate::input {
namespace {

// Takes a slot's values from the front of the words, unless they do not start with a slot.
std::optional<Words> take_slot(Words& words) {
  const std::string_view word = words.front();
  size_t count = 0;
  const auto [end, error] = std::from_chars(word.begin(), word.end(), count);
  if (error != std::errc() || end != word.end() || count >= words.size()) return std::nullopt;
  const Words values = words.subspan(1, count);
  words = words.subspan(1 + count);
  return values;
}

// 0 if the line is not made of slots.
size_t count_slots(Words words) {
  size_t slots = 0;
  for (; !words.empty(); ++slots) {
    if (!take_slot(words)) return 0;
  }
  return slots;
}

size_t commonest_slots(std::span<const std::vector<std::string_view>> lines) {
  std::vector<size_t> counts(lines.size());
  std::ranges::transform(lines, counts.begin(), count_slots);
  std::erase(counts, 0);
  const auto lines_with = [&](size_t slots) { return std::ranges::count(counts, slots); };
  return counts.empty() ? 0 : std::ranges::max(counts, {}, lines_with);
}

std::string parse_multislot(const std::vector<std::string>& names, Words words, RowSink& row) {
  size_t slots = 0;
  for (; !words.empty(); ++slots) {
    const auto values = take_slot(words);
    if (!values) {
      return fmt::format(
          "slot {} starts with {}, which is not a count of the values after it. Correct it, or "
          "check --format",
          slots + 1, quote(words.front()));
    }
    if (slots >= names.size()) continue;
    for (const std::string_view value : *values) row.add(names[slots], Hint::kNone, value);
  }
  if (slots == names.size()) return "";
  return fmt::format("the row has {} slots, but the file has {}. Write an empty slot as 0", slots,
                     names.size());
}

// A table of small integers could pass for slots, but its values are not parted by spaces.
bool recognises_multislot(const Preview& preview) {
  if (!preview.reading.options.slots.empty()) return true;
  const auto lines = first_words(preview);
  const size_t slots = commonest_slots(lines);
  const auto fits = [&](Words words) { return count_slots(words) == slots; };
  return slots > 1 && !may_be_header(lines.front()) && !preview.head.contains('\t') &&
         2 * std::ranges::count_if(lines, fits) >= std::ssize(lines);
}

std::vector<std::string> slot_names(const Preview& preview) {
  const size_t slots = commonest_slots(first_words(preview));
  if (slots == 0) {
    throw InputError(
        "{}: the first row is not a series of slots, each a count and that many values. Check "
        "--format and --slots",
        preview.file.name);
  }
  const std::vector<std::string>& given = preview.reading.options.slots;
  if (given.size() == slots) return given;
  if (given.size() > slots && preview.reading.trained.columns.empty()) {
    throw InputError("{} has {} slots, but --slots names {}", preview.file.name, slots,
                     given.size());
  }
  std::vector<std::string> names = positional_names(slots, preview);
  if (preview.reading.trained.columns.empty()) {
    std::copy_n(given.begin(), std::min(given.size(), names.size()), names.begin());
  }
  return names;
}

std::unique_ptr<Source> open_multislot(Preview& preview) {
  std::vector<std::string> names = slot_names(preview);
  Header header(preview.file.name, "multislot", Header::Style::kTyped);
  for (const std::string& name : names) header.add(name, Hint::kIntegersAreIds);
  for (const std::string& name : names) header.find(name);  // refuses a name given twice
  return open_lines(preview, std::move(header), std::bind_front(parse_multislot, std::move(names)));
}

}  // namespace

extern const Format kMultislot = {"multislot", recognises_multislot, open_multislot};

}  // namespace spate::input
