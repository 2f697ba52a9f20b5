// libffm: a label, then field:index:value. Each field is a column of IDs, weighted by the values.

#include <fmt/format.h>

#include "spate/io/input/formats/lines.h"

namespace spate::input {
namespace {

std::string parse_libffm(Words words, RowSink& row) {
  for (const std::string_view word : take_label(words, row)) {
    const size_t first = word.find(':');
    const size_t last = word.rfind(':');
    const std::string_view field = word.substr(0, first);
    const std::string_view index = word.substr(first + 1, last - first - 1);
    const std::optional<float> value = finite_number(word.substr(last + 1));
    if (first == last || !all_digits(field) || !all_digits(index) || !value) {
      return fmt::format(
          "{} is not field:index:value, as libffm needs. Correct it, or check --format",
          quote(word));
    }
    row.add(field, Hint::kId, index, value);
  }
  return "";
}

bool recognises_libffm(const Preview& preview) { return parses_first_lines(preview, parse_libffm); }

std::unique_ptr<Source> open_libffm(Preview& preview) {
  return open_lines(preview, Header(preview.file.name, "libffm", Header::Style::kSparse),
                    parse_libffm);
}

}  // namespace

extern const Format kLibffm = {"libffm", recognises_libffm, open_libffm};

}  // namespace spate::input
