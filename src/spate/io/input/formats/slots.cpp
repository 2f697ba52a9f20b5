// PaddleRec's slots: name:value, in any order. A name that is repeated holds a list.

#include <fmt/format.h>

#include "spate/io/input/formats/lines.h"

namespace spate::input {
namespace {

std::string parse_slots(Words words, RowSink& row) {
  for (const std::string_view word : words) {
    const size_t colon = word.find(':');
    if (colon == 0 || colon == std::string_view::npos) {
      return fmt::format("{} is not name:value, as slots need. Correct it, or check --format",
                         quote(word));
    }
    row.add(word.substr(0, colon), Hint::kIntegersAreIds, word.substr(colon + 1));
  }
  return "";
}

// MovieLens parts its values by two colons.
bool recognises_slots(const Preview& preview) {
  return preview.head.find(':') != preview.head.find("::") &&
         parses_first_lines(preview, parse_slots);
}

std::unique_ptr<Source> open_slots(Preview& preview) {
  return open_lines(preview, Header(preview.file.name, "slots", Header::Style::kSparse),
                    parse_slots);
}

}  // namespace

extern const Format kSlots = {"slots", recognises_slots, open_slots};

}  // namespace spate::input
