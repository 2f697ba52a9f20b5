#include "spate/io/input/formats/csv_sniffer.h"

#include <algorithm>
#include <map>
#include <ranges>

#include "spate/base/error.h"
#include "spate/io/input/encode/lists.h"
#include "spate/io/input/formats/delimited.h"
#include "spate/io/input/text/quantities.h"

namespace spate::input {
namespace {

using HeadRow = CsvLayout::Row;

std::vector<HeadRow> first_rows(std::string_view head, const Dialect& dialect) {
  constexpr size_t kRows = 64;
  std::vector<HeadRow> rows;
  Scanner scanner(head, dialect);
  while (rows.size() < kRows) {
    const auto record = scanner.next();
    if (!record) break;
    const bool stray = scanner.has_stray_quote();
    rows.push_back({*record,
                    stray ? std::vector<std::string>() : split_record(*record, dialect),
                    {static_cast<size_t>(record->data() - head.data()), scanner.lines_before()},
                    {scanner.position(), scanner.lines()}});
    if (stray && rows.size() > 1) break;  // the head may just end within a long value
  }
  return rows;
}

// How many rows have the commonest width above 1, and that width.
std::pair<size_t, size_t> commonest_width(std::span<const HeadRow> rows) {
  std::map<size_t, size_t> counts;
  std::pair<size_t, size_t> best = {0, 1};
  for (const HeadRow& row : rows) {
    const size_t width = row.values.size();
    if (width > 1) best = std::max(best, {++counts[width], width});
  }
  return best;
}

// Neither missing nor a number, whatever the decimal mark.
bool is_words(std::string_view value) {
  return parse_number(value, DecimalMark::kComma).state == Number::State::kText;
}

bool has_a_number(const HeadRow& row) {
  return std::ranges::any_of(
      row.values, [](std::string_view value) { return !is_words(value) && !is_missing(value); });
}

auto of_width(std::span<const HeadRow> rows, size_t width) {
  return std::views::filter(rows, [=](const HeadRow& row) { return row.values.size() == width; });
}

// Whether nearly all of the rows have a number or nothing in this column.
bool holds_numbers(std::span<const HeadRow> rows, size_t width, size_t column) {
  auto whole = of_width(rows, width);
  const auto has_words = [=](const HeadRow& row) {
    return parse_quantity(row.values[column], DecimalMark::kComma).state == Number::State::kText;
  };
  return 10 * std::ranges::count_if(whole, has_words) <= std::ranges::distance(whole);
}

bool is_title(const HeadRow& row, std::span<const HeadRow> below, size_t width, bool has_header) {
  const size_t count = row.values.size();
  if (row.text.starts_with("sep=") || (count != width && row.text.starts_with('#'))) return true;
  if (count == 0) return false;
  // Without a header, a short line is a row that was cut, unless no row could start as it does.
  if (!has_header)
    return count < width && is_words(row.values[0]) && holds_numbers(below, width, 0);
  // A spreadsheet pads a title with delimiters.
  const size_t filled = count - std::ranges::count(row.values, "");
  if (2 * filled < width) return true;
  if (count == width) return false;
  auto whole = of_width(below, width);
  return count == 1 || (std::ranges::any_of(whole, has_a_number) && !has_a_number(whole.front()));
}

// Whether the flags and any stored schema let a column's cells be numbers.
bool may_be_numbers(const std::string& name, const Reading& reading) {
  using enum SchemaColumn::Kind;
  if (!reading.trained.columns.empty()) {
    const SchemaColumn* column = reading.trained.find(name);
    return column != nullptr && !column->is_list() &&
           (column->kind == kNumber || column->kind == kInteger || column->kind == kWeight);
  }
  const InputOptions& options = reading.options;
  const auto is_it = [&](const std::string& other) { return fold(other) == fold(name); };
  return std::ranges::none_of(options.ignore, is_it) &&
         std::ranges::none_of(options.categorical, is_it) &&
         std::ranges::none_of(options.list, is_it, [&](const std::string& text) {
           return ListFlag(text, {&name, 1}).column;
         });
}

DecimalMark decimal_mark(std::span<const HeadRow> rows, const Header& header,
                         std::string_view delimiter, const Reading& reading) {
  const std::string& given = reading.options.decimal;
  if (!given.empty()) return given == "comma" ? DecimalMark::kComma : DecimalMark::kPoint;
  const size_t width = header.names().size();
  bool point = false;
  bool comma = false;
  for (size_t column = 0; column < width; ++column) {
    if (!may_be_numbers(header.names()[column], reading) || !holds_numbers(rows, width, column)) {
      continue;
    }
    for (const HeadRow& row : of_width(rows, width)) {
      const std::string& value = row.values[column];
      const size_t last = value.find_last_of(".,");
      if (last == std::string::npos ||
          parse_quantity(value, DecimalMark::kUnknown).state != Number::State::kValue) {
        continue;
      }
      const bool groups = value.find(value[last]) != last;  // as in 1,234,567
      (value[last] == ',' && !groups ? comma : point) = true;
    }
  }
  // Between commas, "3,7" is as likely a list, and must not turn 1.540 into 1540.
  if (comma && delimiter == ",") return DecimalMark::kLikelyPoint;
  if (point != comma) return comma ? DecimalMark::kComma : DecimalMark::kPoint;
  // Semicolons are what spreadsheets write where the comma is the decimal mark.
  return delimiter == ";" && !point ? DecimalMark::kUnknown : DecimalMark::kLikelyPoint;
}

// A shell makes these hard to type.
std::string_view typed_delimiter(std::string_view text) {
  if (text == "\\t" || text == "tab") return "\t";
  if (text == "^A" || text == "\\x01" || text == "\\001" || text == "\\u0001") return "\x01";
  return text;
}

// In order of preference.
std::vector<Dialect> possible_dialects(const Reading& reading, std::string_view given) {
  const Schema& trained = reading.trained;
  if (given.empty()) given = typed_delimiter(reading.options.delimiter);
  std::vector<std::string_view> delimiters = {given};
  if (given.empty()) {
    delimiters = {"\t", ";", ",", "|"};
    // A file for a model of one column needs no delimiter, and its values may hold anything.
    const bool has_several = std::ranges::count_if(trained.columns, [](const SchemaColumn& column) {
                               return column.is_feature() && !column.join;
                             }) != 1;
    if (has_several) delimiters.insert(delimiters.end(), {"::", " "});
    if (!std::ranges::contains(delimiters, trained.delimiter) && !trained.delimiter.empty())
      delimiters.insert(delimiters.begin(), trained.delimiter);
    delimiters.insert(delimiters.begin(), "\x01");
  }
  std::vector<Dialect> dialects;
  for (const std::string_view delimiter : delimiters) {
    Dialect dialect = {.delimiter = std::string(delimiter),
                       .backslashes = !trained.is_literal(),
                       .skip_empty_rows = true};
    dialects.push_back(dialect);
    dialect.aligned = true;
    if (delimiter == " ") dialects.push_back(dialect);
  }
  return dialects;
}

}  // namespace

CsvLayout::CsvLayout(const Preview& preview, bool has_header, std::string_view delimiter) {
  require_text(preview);
  size_t best_count = 0;
  for (const Dialect& candidate : possible_dialects(preview.reading, delimiter)) {
    if (!rows.empty() && !preview.head.contains(candidate.delimiter)) continue;
    // Values have spaces of their own, so those are a last resort.
    const bool is_common = candidate.delimiter == " ";
    if (is_common && candidate.delimiter != dialect.delimiter && best_count > 0 &&
        2 * best_count >= rows.size())
      continue;
    std::vector<HeadRow> split = first_rows(preview.head, candidate);
    const auto [count, common] = commonest_width(split);
    if (!rows.empty() && (count <= best_count || (is_common && 4 * count < 3 * split.size())))
      continue;
    best_count = count;
    dialect = candidate;
    width = common;
    rows = std::move(split);
  }
  if (rows.empty()) {
    throw InputError("{} has only delimiters at its start. Check what wrote it", preview.file.name);
  }

  const auto body = std::ranges::find_if_not(rows, [&](const HeadRow& row) {
    return is_title(row, std::span(rows).subspan(&row - rows.data() + 1), width, has_header);
  });
  has_title = body != rows.begin() && body != rows.end();
  if (has_title) rows.erase(rows.begin(), body);
}

std::unique_ptr<Source> CsvLayout::open(Preview& preview, Header header,
                                        bool first_is_header) const {
  const Reading& reading = preview.reading;
  const HeadRow& first = rows.front();
  if (has_title) {
    reading.notify(fmt::format("{}: the table starts at line {}; what is above it is left out",
                               preview.file.name, first.start.lines + 1));
  }
  const Preamble preamble = first_is_header ? first.end : has_title ? first.start : Preamble();
  Dialect of_rows = dialect;
  of_rows.skip_empty_rows = !reading.scoring;
  if (first_is_header && width > 1) of_rows.header = first.text;
  const DecimalMark decimal = decimal_mark(std::span(rows).subspan(first_is_header ? 1 : 0), header,
                                           dialect.delimiter, reading);
  return open_text(preview, of_rows, preamble,
                   delimited_parser(std::move(header), of_rows, decimal));
}

}  // namespace spate::input
