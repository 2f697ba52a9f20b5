#include "spate/io/input/formats/delimited.h"

#include <arrow/csv/parser.h>
#include <arrow/memory_pool.h>

#include <algorithm>

#include "spate/base/error.h"
#include "spate/io/arrow_memory.h"
#include "spate/io/input/limits.h"
#include "spate/io/input/text/plain_table.h"

namespace spate::input {
namespace {

// Null unless every row has that many values. Arrow sizes its buffers by `rows`.
std::unique_ptr<arrow::csv::BlockParser> parse_block(std::string_view text, char delimiter,
                                                     int64_t columns, int64_t rows) {
  arrow::csv::ParseOptions options;
  options.delimiter = delimiter;
  options.newlines_in_values = true;
  options.quoting = text.contains('"');
  auto parser = std::make_unique<arrow::csv::BlockParser>(arrow::system_memory_pool(), options,
                                                          static_cast<int32_t>(columns), -1,
                                                          static_cast<int32_t>(rows));
  uint32_t used = 0;
  const arrow::Status parsed = parser->ParseFinal(text, &used);
  throw_if_out_of_memory(parsed);
  const bool whole = parsed.ok() && parser->num_rows() == rows &&
                     text.find_first_not_of("\r\n", used) == std::string_view::npos;
  return whole ? std::move(parser) : nullptr;
}

bool has_any_stray_quote(std::string_view text, Dialect dialect) {
  if (!text.contains('"')) return false;
  for (Scanner scanner(text, dialect); scanner.next();) {
    if (scanner.has_stray_quote()) return true;
  }
  return false;
}

template <class Visit>
auto as_visitor(Visit visit) {
  return [visit](const uint8_t* data, uint32_t size, bool /*quoted*/) {
    visit(std::string_view(reinterpret_cast<const char*>(data), size));
    return arrow::Status::OK();
  };
}

class DelimitedRecords final : public TextRecords {
 public:
  DelimitedRecords(std::shared_ptr<const TextChunk> text, std::shared_ptr<const Header> columns,
                   Dialect dialect, DecimalMark mark)
      : TextRecords(std::move(text), dialect) {
    header = std::move(columns);
    delimiter = dialect.delimiter;
    decimal = mark;
    rows = chunk().rows;
    const int64_t width = std::ssize(header->names());
    if (is_text()) plain_ = PlainTable::split(chunk().text, delimiter, rows, width);
    if (plain_) return;
    if (is_text() && !has_any_stray_quote(chunk().text, dialect)) {
      parser_ = parse_block(chunk().text, delimiter, width, rows);
    }
    if (parser_) return;
    const std::string mended = mend(dialect);
    parser_ = parse_block(mended, delimiter, width, rows);
    if (!parser_) refuse_changed(header->file_name());
  }

  void read(size_t column, Cells& cells) const override {
    cells.clear();
    cells.values.resize(rows);
    if (plain_) return plain_->read(static_cast<int64_t>(column), cells.values);
    std::string_view* out = cells.values.data();
    std::ignore = parser_->VisitColumn(static_cast<int32_t>(column),
                                       as_visitor([&](std::string_view value) { *out++ = value; }));
  }

 private:
  // The text without its blank lines, and with an empty row in place of each bad one.
  std::string mend(Dialect dialect) {
    const size_t width = header->names().size();
    const std::string empty_row = "\"\"" + std::string(width - 1, delimiter);
    std::string mended;
    Scanner scanner(chunk().text, dialect);
    for (rows = 0; const auto record = scanner.next(); ++rows) {
      if (scanner.has_stray_quote()) faults.add(rows, [] { return std::string(kStrayQuote); });
      if (check_encoding(rows, *record)) check_width(*record);
      mended += faults.has(rows) ? std::string_view(empty_row) : *record;
      mended += '\n';
    }
    return mended;
  }

  void check_width(std::string_view record) {
    const size_t width = header->names().size();
    const size_t found = split_record(record, delimiter).size();
    if (found == width) return;
    faults.add(rows, [&] {
      return fmt::format("the row has {}{} value{}, but the file has {} columns. {}",
                         found > kMaxColumns ? "over " : "", std::min(found, kMaxColumns),
                         found == 1 ? "" : "s", width,
                         found > width
                             ? fmt::format("Quote any value that contains {:?}", delimiter)
                             : "Check whether it was cut short");
    });
  }

  std::optional<PlainTable> plain_;  // or else
  std::unique_ptr<arrow::csv::BlockParser> parser_;
};

}  // namespace

std::vector<std::string> split_record(std::string_view record, char delimiter) {
  std::vector<std::string> values;
  if (const auto parser = parse_block(record, delimiter, -1, 1)) {
    std::ignore = parser->VisitLastRow(as_visitor([&](std::string_view value) {
      if (values.size() <= kMaxColumns) values.emplace_back(trim(value));
    }));
  }
  return values;
}

TextParser delimited_parser(Header header, Dialect dialect, DecimalMark decimal) {
  return [columns = std::make_shared<const Header>(std::move(header)), dialect,
          decimal](std::shared_ptr<const TextChunk> text) {
    return std::make_unique<DelimitedRecords>(std::move(text), columns, dialect, decimal);
  };
}

}  // namespace spate::input
