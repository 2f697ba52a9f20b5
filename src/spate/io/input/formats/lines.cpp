#include "spate/io/input/formats/lines.h"

#include <algorithm>
#include <cmath>
#include <numeric>
#include <unordered_map>

namespace spate::input {
namespace {

void split_words(std::string_view line, bool comments, std::vector<std::string_view>& words) {
  const auto is_space = [](char c) { return c == ' ' || c == '\t'; };
  words.clear();
  for (const char* at = line.begin();;) {
    const char* start = std::find_if_not(at, line.end(), is_space);
    if (start == line.end() || (comments && *start == '#')) return;
    at = std::find_if(start, line.end(), is_space);
    words.emplace_back(start, at);
  }
}

class LineRecords final : public TextRecords, private RowSink {
 public:
  LineRecords(std::shared_ptr<const TextChunk> text, const Dialect& dialect, const Header& known,
              const LineParser& parser)
      : TextRecords(std::move(text), dialect), columns_(std::make_shared<Header>(known)) {
    header = columns_;
    for (const std::string& name : known.names()) index_.emplace(name, index_.size());
    entries_.resize(known.names().size());

    Scanner scanner(chunk().text, dialect);
    std::vector<std::string_view> words;
    for (; const auto line = scanner.next(); ++rows) {
      if (!check_encoding(rows, *line)) continue;
      split_words(*line, dialect.comments, words);
      std::string fault = parser(words, *this);
      if (!fault.empty()) faults.add(rows, [&] { return fault; });
    }
  }

  void read(size_t column, Cells& cells) const override {
    const std::vector<Entry>& entries = entries_[column];
    const bool weighted = std::ranges::any_of(entries, &Entry::weighted);
    cells.clear();
    if (!weighted && std::ranges::adjacent_find(entries, {}, &Entry::row) == entries.end()) {
      cells.values.resize(rows, header->hint(column) == Hint::kWeight ? "1" : "");
      for (const Entry& entry : entries) cells.values[entry.row] = entry.value;
      return;
    }
    cells.offsets.resize(rows + 1);
    for (const Entry& entry : entries) {
      ++cells.offsets[entry.row + 1];
      cells.values.push_back(entry.value);
      if (weighted) cells.weights.push_back(entry.weight);
    }
    std::partial_sum(cells.offsets.begin(), cells.offsets.end(), cells.offsets.begin());
  }

 private:
  struct Entry {
    std::string_view value;
    int32_t row;
    float weight;
    bool weighted;
  };

  struct NameHash : std::hash<std::string_view> {
    using is_transparent = void;
  };

  void add(std::string_view column, Hint hint, std::string_view value,
           std::optional<float> weight) override {
    auto found = index_.find(column);
    if (found == index_.end()) {
      const size_t place = columns_->find(column).value_or(entries_.size());
      if (place == entries_.size()) {
        columns_->add(std::string(column), hint);
        entries_.emplace_back();
      }
      found = index_.emplace(column, place).first;
    }
    entries_[found->second].push_back(
        {value, static_cast<int32_t>(rows), weight.value_or(1), weight.has_value()});
  }

  std::shared_ptr<Header> columns_;
  std::unordered_map<std::string, size_t, NameHash, std::equal_to<>> index_;
  std::vector<std::vector<Entry>> entries_;
};

}  // namespace

std::vector<std::vector<std::string_view>> first_words(const Preview& preview, bool comments) {
  constexpr size_t kLines = 16;
  std::vector<std::vector<std::string_view>> lines;
  Scanner scanner(preview.head, {.comments = comments});
  while (lines.size() < kLines) {
    const auto line = scanner.next();
    if (!line) break;
    split_words(*line, comments, lines.emplace_back());
  }
  return lines;
}

bool may_be_header(Words words) {
  const auto has_colon = [](std::string_view word) { return word.contains(':'); };
  return !words.empty() && !finite_number(words.front()) && std::ranges::none_of(words, has_colon);
}

bool parses(Words words, const LineParser& parser, int fewest_values) {
  struct Counter final : RowSink {
    void add(std::string_view, Hint, std::string_view, std::optional<float>) override { ++values; }
    int values = 0;
  } row;
  return words.size() > 1 && parser(words, row).empty() && row.values >= fewest_values;
}

bool parses_first_lines(const Preview& preview, const LineParser& parser) {
  const auto is_row = [&](Words words) { return parses(words, parser); };
  const auto lines = first_words(preview);
  return !lines.empty() && (is_row(lines.front()) || !may_be_header(lines.front())) &&
         2 * std::ranges::count_if(lines, is_row) >= std::ssize(lines);
}

std::unique_ptr<Source> open_lines(Preview& preview, Header header, LineParser parser,
                                   bool comments) {
  require_text(preview);
  const auto shared =
      std::make_shared<const std::pair<Header, LineParser>>(std::move(header), std::move(parser));
  const Dialect dialect = {.comments = comments};
  TextParser parse = [shared, dialect](std::shared_ptr<const TextChunk> text) {
    return std::make_unique<LineRecords>(std::move(text), dialect, shared->first, shared->second);
  };
  require_trained_column(preview, parse);
  return open_text(preview, dialect, {}, std::move(parse));
}

Words take_label(Words words, RowSink& row) {
  if (words.front().contains(':')) return words;
  row.add("label", Hint::kLabel, words.front());
  return words.subspan(1);
}

std::optional<float> finite_number(std::string_view text) {
  const Number number = parse_number(text, DecimalMark::kPoint);
  const auto value = static_cast<float>(number.value);
  if (number.state != Number::State::kValue || !std::isfinite(value)) return std::nullopt;
  return value;
}

}  // namespace spate::input
