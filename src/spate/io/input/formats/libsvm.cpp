// libsvm: label[:weight] [qid:N] index:value ... The indices are the IDs of one field, weighted by
// the values.

#include <fmt/format.h>

#include <set>

#include "spate/io/input/formats/lines.h"
#include "spate/io/input/text/text_cursor.h"

namespace spate::input {
namespace {

constexpr std::string_view kQuery = "qid:";

std::string_view before_colon(std::string_view word) { return word.substr(0, word.find(':')); }

// With `weighted`, a row that starts like 1:2 starts with its label and its weight.
std::string parse_libsvm(bool weighted, Words words, RowSink& row) {
  const std::string_view first = words.front();
  if (const std::string_view label = before_colon(first);
      label != first && finite_number(label) && (weighted || !all_digits(label))) {
    row.add("label", Hint::kLabel, label);
    row.add("weight", Hint::kWeight, first.substr(label.size() + 1));
    words = words.subspan(1);
  } else {
    words = take_label(words, row);
  }
  for (const std::string_view word : words) {
    if (word.starts_with(kQuery)) {
      row.add("qid", Hint::kRowName, word.substr(kQuery.size()));
      continue;
    }
    const std::string_view index = before_colon(word);
    const std::optional<float> value =
        index == word ? std::nullopt : finite_number(word.substr(index.size() + 1));
    if (!all_digits(index) || !value) {
      return fmt::format("{} is not index:value, as libsvm needs. Correct it, or check --format",
                         quote(word));
    }
    row.add("features", Hint::kId, index, value);
  }
  return "";
}

// A row to score needs no label, so 1:2 at its start could be its first feature too.
bool has_weighted_labels(const Preview& preview) {
  const Reading& reading = preview.reading;
  if (reading.scoring && reading.trained.is_literal()) return false;
  std::set<std::string_view> starts;
  bool has_plain_label = false;
  bool has_weights = false;  // other than 1
  bool out_of_order = false;
  for (Scanner lines(preview.head, {.comments = true}); const auto line = lines.next();) {
    TextCursor text{trim(*line)};
    const std::string_view start = text.skip("+-.0123456789");
    if (!text.take(":")) {
      has_plain_label = has_plain_label || !start.empty();
      continue;
    }
    has_weights = finite_number(text.skip("+-.0123456789eE")) != 1 || has_weights;
    text.skip(" \t");
    if (finite_number(start) && (!all_digits(start) || text.rest.starts_with(kQuery))) return true;
    starts.insert(start);
    out_of_order = out_of_order || (!text.done() && before_colon(text.rest) == "0") ||
                   before_colon(text.rest) == start;
  }
  const size_t classes = starts.count("0") + starts.count("1");
  if (classes < starts.size()) return false;
  const bool expected =
      !reading.scoring || reading.trained.find(SchemaColumn::Kind::kWeight) != nullptr;
  if (starts.empty()) return expected;
  if (has_plain_label || out_of_order) return true;
  if (classes < 2) return false;
  if (expected) return true;
  if (has_weights) {
    reading.notify(fmt::format(
        "{}: the 0: or 1: that starts each row is read as a feature. If it is label:weight, take "
        "the weights off",
        preview.file.name));
  }
  return false;
}

bool recognises_libsvm(const Preview& preview) {
  return parses_first_lines(preview, std::bind_front(parse_libsvm, false));
}

std::unique_ptr<Source> open_libsvm(Preview& preview) {
  Header header(preview.file.name, "libsvm", Header::Style::kSparse);
  header.add("label", Hint::kLabel);
  header.add("features", Hint::kId);
  return open_lines(preview, std::move(header),
                    std::bind_front(parse_libsvm, has_weighted_labels(preview)));
}

}  // namespace

extern const Format kLibsvm = {"libsvm", recognises_libsvm, open_libsvm};

}  // namespace spate::input
