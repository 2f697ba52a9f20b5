#include "spate/io/input/encode/lists.h"

#include <nlohmann/json.hpp>

#include <algorithm>
#include <cmath>

#include "spate/base/error.h"
#include "spate/base/text.h"
#include "spate/io/input/limits.h"
#include "spate/io/input/text/spelling.h"
#include "spate/io/input/text/words.h"

namespace spate::input {
namespace {

bool strip_pair(std::string_view& text, char open, char close) {
  const bool enclosed = text.size() >= 2 && text.front() == open && text.back() == close;
  if (enclosed) text = text.substr(1, text.size() - 2);
  return enclosed;
}

void strip_quotes(std::string_view& item) {
  if (!strip_pair(item, '\'', '\'')) strip_pair(item, '"', '"');
}

// Where the quotes that open an item close, or 0.
size_t end_of_quotes(std::string_view text) {
  const size_t open = text.find_first_not_of(" \r\n");
  if (open == std::string_view::npos || (text[open] != '"' && text[open] != '\'')) return 0;
  for (size_t at = open + 1; at < text.size(); at += text[at] == '\\' ? 2 : 1) {
    if (text[at] == text[open]) return at;
  }
  return 0;
}

// NumPy alone prints no commas, and quotes all but numbers.
std::string_view separator_within(std::string_view brackets) {
  const std::string_view items = trim(brackets.substr(1, brackets.size() - 2));
  const size_t quotes = end_of_quotes(items);
  const bool spaced =
      quotes > 0 ? items.substr(quotes + 1).find_first_of(" \r\n") == 0
                 : items.find_first_not_of("+-.0123456789e \r\n") == std::string_view::npos;
  return spaced && brackets.starts_with('[') ? " " : ",";
}

class Splitter {
 public:
  Splitter(const SchemaColumn& column, DecimalMark decimal, Cells& cells, Faults& faults)
      : column_(column), decimal_(decimal), cells_(cells), faults_(faults) {}

  void split() {
    std::vector<int32_t> offsets = {0};
    for (int64_t row = 0; row < cells_.rows(); ++row) {
      for (const std::string_view& value : cells_.of(row)) {
        add_items(row, trim(value), cells_.weight_of(value));
      }
      offsets.push_back(static_cast<int32_t>(items_.size()));
    }
    if (cells_.weights.empty() && weight_separator_.empty()) weights_.clear();
    cells_.values = std::move(items_);
    cells_.offsets = std::move(offsets);
    cells_.weights = std::move(weights_);
  }

 private:
  void add_items(int64_t row, std::string_view text, float weight) {
    std::string_view separator = column_.separator;
    if (separator.empty() || (separator == kHiveSeparator && !literal_)) {
      const bool has_brackets = is_printed_list(text) && !text.contains(kHiveSeparator);
      separator = has_brackets ? separator_within(text) : kHiveSeparator;
    }
    const bool printed = strip_pair(text, '[', ']') ||
                         (!literal_ && (strip_pair(text, '{', '}') || strip_pair(text, '(', ')')));
    if (trim(text).empty()) return;
    // One item over the limit is enough to have the row refused.
    for (size_t start = 0, count = 0; start <= text.size() && count <= kMaxListLength;) {
      if (separator == " " && !literal_)
        start = std::min(text.find_first_not_of(" \r\n", start), text.size());
      const bool may_be_quoted = printed && !literal_ && !text.substr(start).starts_with(separator);
      const size_t quotes = may_be_quoted ? end_of_quotes(text.substr(start)) : 0;
      const size_t end = std::min(text.find(separator, start + quotes), text.size());
      std::string_view item = text.substr(start, end - start);
      start = end + separator.size();
      if (quotes == 0 || !unescape(item)) {
        item = trim(item);
        if (printed) strip_quotes(item);
      }
      if (item.empty() && separator == " ") continue;
      weights_.push_back(weight * take_weight(row, item));
      if (quotes > 0) strip_quotes(item);  // they were round the ID alone, as in {"a": 2}
      items_.push_back(item);
      ++count;
    }
  }

  // Returns whether the item was a JSON string with escapes, such as "caf\u00e9".
  bool unescape(std::string_view& item) {
    if (!item.contains('\\')) return false;
    const auto parsed = nlohmann::json::parse(item, nullptr, /*allow_exceptions=*/false);
    if (parsed.is_string()) item = cells_.store(parsed.get_ref<const std::string&>());
    return parsed.is_string();
  }

  float take_weight(int64_t row, std::string_view& item) {
    const size_t at =
        weight_separator_.empty() ? std::string_view::npos : item.rfind(weight_separator_);
    if (at == std::string_view::npos) return 1;
    const Number weight = parse_number(trim(item.substr(at + weight_separator_.size())), decimal_);
    if (weight.state != Number::State::kValue) {
      faults_.add(row, [&] {
        return fmt::format("column {} has the item {}, whose weight is not a number. Check --list",
                           quote(column_.name), quote(item));
      });
    }
    item = item.substr(0, at);
    return static_cast<float>(weight.value);
  }

  const SchemaColumn& column_;
  const bool literal_ = column_.spelling == Spelling::kLiteral;
  const std::string_view weight_separator_ =
      column_.weight_separator.empty() && column_.weighted && !literal_ ? kHiveMapSeparator
                                                                        : column_.weight_separator;
  DecimalMark decimal_;
  Cells& cells_;
  Faults& faults_;
  std::vector<std::string_view> items_;
  std::vector<float> weights_;
};

void split_words(const SchemaColumn& column, Cells& cells, Faults& faults) {
  std::vector<std::string_view> words;
  std::vector<int32_t> offsets = {0};
  std::string scratch;
  for (int64_t row = 0; row < cells.rows(); ++row) {
    for (const std::string_view text : cells.of(row)) {
      if (spell_id(text, Spelling::kText, scratch).empty()) continue;
      if (const std::optional<std::string> folded = fold_text(text)) {
        append_words(cells.store(*folded), words);
        continue;
      }
      faults.add(row, [&] {
        return fmt::format(
            "column {} is read as words, but has bytes that are not UTF-8. Correct it, or train "
            "with the column in --categorical",
            quote(column.name));
      });
    }
    offsets.push_back(static_cast<int32_t>(words.size()));
  }
  cells.values = std::move(words);
  cells.offsets = std::move(offsets);
  cells.weights.clear();
}

void check_item_weights(const SchemaColumn& column, const Cells& cells, Faults& faults) {
  if (std::ranges::all_of(cells.weights, [](float weight) { return std::isfinite(weight); }))
    return;
  for (int64_t row = 0; row < cells.rows(); ++row) {
    for (const std::string_view& item : cells.of(row)) {
      if (item.empty() || std::isfinite(cells.weight_of(item))) continue;
      faults.add(row, [&] {
        return fmt::format(
            "column {} has the item {}, whose weight is missing or infinite. Correct it",
            quote(column.name), quote(item));
      });
    }
  }
}

}  // namespace

// A separator may itself be a colon, as in tags:: and tags:|::.
ListFlag::ListFlag(std::string_view text, std::span<const std::string> names) {
  size_t first = text.find(':');
  for (const std::string& name : names) {
    if (name.size() > first && name.size() + 1 < text.size() && text[name.size()] == ':' &&
        equal_in_any_case(name, text.substr(0, name.size()))) {
      first = name.size();
    }
  }
  if (first == 0 || first == std::string_view::npos || first + 1 == text.size()) {
    throw InputError("--list {} is not COL:SEP, as in --list 'tags:|'", quote(text));
  }
  const size_t second = text.find(':', first + 2);
  column = text.substr(0, first);
  if (second == std::string_view::npos || second + 1 == text.size()) {
    separator = text.substr(first + 1);
  } else {
    separator = text.substr(first + 1, second - first - 1);
    weight_separator = text.substr(second + 1);
  }
}

void apply_list_flags(std::span<const std::string> flags, Schema& schema) {
  for (const std::string& text : flags) {
    const ListFlag flag(text, schema.names());
    const SchemaColumn* named = schema.find(flag.column);
    if (named == nullptr) {
      throw InputError("the model has no column {} for --list.{}", quote(flag.column),
                       suggest(flag.column, schema.names()));
    }
    SchemaColumn& column = schema.columns[named - schema.columns.data()];
    column.separator = flag.separator;
    column.weight_separator = flag.weight_separator;
  }
}

bool is_printed_list(std::string_view text) {
  text = trim(text);
  if (text.contains(kHiveSeparator) || text.contains(kHiveMapSeparator)) return true;
  if (!strip_pair(text, '[', ']') && !strip_pair(text, '{', '}')) return false;
  // Neither an object nor a list of lists or of tuples is one.
  return text.find_first_of("[{") == std::string_view::npos && !text.starts_with('(') &&
         !text.contains("\":") && !text.contains("':");
}

bool lacks_separator(const SchemaColumn& column, std::span<const std::string_view> texts) {
  if (!column.is_list() || column.is_text() || !column.separator.empty()) return false;
  if (column.spelling == Spelling::kLiteral) return true;
  return std::ranges::any_of(texts, [](std::string_view text) {
    return !is_missing(trim(text)) && !is_printed_list(text);
  });
}

void split_lists(const SchemaColumn& column, bool is_list, DecimalMark decimal, Cells& cells,
                 Faults& faults) {
  const bool may_be_printed = is_list && !cells.is_list() &&
                              column.spelling != Spelling::kLiteral &&
                              std::ranges::any_of(cells.values, is_printed_list);
  if (column.is_text()) {
    split_words(column, cells, faults);
  } else if (!column.separator.empty() || may_be_printed) {
    Splitter(column, decimal, cells, faults).split();
  }
  if (column.ignores_weights) cells.weights.clear();
  check_item_weights(column, cells, faults);
  if (cells.values.size() <= kMaxListLength) return;
  for (int64_t row = 0; row < cells.rows(); ++row) {
    if (cells.of(row).size() <= kMaxListLength) continue;
    faults.add(row, [&] {
      return fmt::format("column {} has a list of more items than the limit of {}. Shorten it",
                         quote(column.name), format_count(kMaxListLength));
    });
  }
}

}  // namespace spate::input
