#include "spate/io/input/formats/delimited.h"

#include <arrow/csv/parser.h>
#include <arrow/memory_pool.h>

#include <algorithm>
#include <numeric>

#include "spate/base/error.h"
#include "spate/io/arrow_memory.h"
#include "spate/io/input/limits.h"
#include "spate/io/input/text/csv_splitter.h"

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

bool has_any_stray_quote(std::string_view text, const Dialect& dialect) {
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
                   const Dialect& dialect, DecimalMark mark)
      : TextRecords(std::move(text), dialect) {
    header = std::move(columns);
    delimiter = dialect.delimiter;
    decimal = mark;
    rows = chunk().rows;
    // A text that has more records than rows is parsed in vain, and then mended.
    const bool is_sound = is_text() && !has_any_stray_quote(chunk().text, dialect);
    const bool parsed =
        is_sound && parse(dialect.is_standard(chunk().text) ? chunk().text : rewrite(false));
    if (!parsed && !parse(rewrite(true))) refuse_changed(header->file_name());
    if (!dialect.header.empty()) refuse_other_header();
  }

  void read(size_t column, Cells& cells) const override {
    cells.clear();
    cells.values.resize(rows);
    if (plain_) return plain_->read(static_cast<int64_t>(column), cells.values);
    std::string_view* out = cells.values.data();
    std::ignore = parser_->VisitColumn(static_cast<int32_t>(column),
                                       as_visitor([&](std::string_view value) { *out++ = value; }));
  }

  const CsvSplitter* by_rows() const override { return plain_ ? &*plain_ : nullptr; }

 private:
  bool parse(std::string_view text) {
    const int64_t width = std::ssize(header->names());
    plain_ = CsvSplitter::split(text, dialect().standard_delimiter(), rows, width);
    if (!plain_) parser_ = parse_block(text, dialect().standard_delimiter(), width, rows);
    return plain_ || parser_;
  }

  // The rows alone, in the standard dialect. To `mend` puts an empty row in place of each bad one.
  const std::string& rewrite(bool mend) {
    const std::string empty_row =
        "\"\"" + std::string(header->names().size() - 1, dialect().standard_delimiter());
    rewritten_.clear();
    Scanner scanner(chunk().text, dialect());
    for (rows = 0; const auto record = scanner.next(); ++rows) {
      if (scanner.has_stray_quote()) faults.add(rows, [] { return std::string(kStrayQuote); });
      if (mend && check_encoding(rows, *record)) check_width(*record);
      if (faults.has(rows)) {
        rewritten_ += empty_row;
      } else {
        dialect().standardise(*record, rewritten_);
      }
      rewritten_ += '\n';
    }
    return rewritten_;
  }

  void check_width(std::string_view record) {
    const size_t width = header->names().size();
    const size_t found = split_record(record, dialect()).size();
    if (found == width) return;
    faults.add(rows, [&] {
      const std::string remedy =
          record.contains("\\\"") ? "Write a quote inside a value as two, not with a backslash"
          : found > width         ? "Quote any value that contains " + quote(delimiter)
                                  : "Check whether it was cut short";
      return fmt::format("the row has {}{} value{}, but the file has {} columns. {}",
                         found > kMaxColumns ? "over " : "", std::min(found, kMaxColumns),
                         found == 1 ? "" : "s", width, remedy);
    });
  }

  // Skipping such a line would leave the rows after it under the wrong names.
  void refuse_other_header() const {
    const auto is_name = [&](std::string_view value) {
      return !value.empty() && !is_digit(value[0]) &&
             std::ranges::any_of(header->names(), std::bind_front(equal_in_any_case, trim(value)));
    };
    std::vector<int32_t> suspects(rows);
    std::ranges::iota(suspects, 0);
    Cells cells;
    for (size_t column = 0; column < header->names().size() && !suspects.empty(); ++column) {
      read(column, cells);
      std::erase_if(suspects, [&](int32_t row) { return !is_name(cells.values[row]); });
    }
    if (suspects.empty()) return;
    throw InputError(
        "{}: the row is a header that differs from the first. If files were joined, give them "
        "one by one",
        where(suspects.front()));
  }

  std::string rewritten_;
  std::optional<CsvSplitter> plain_;  // or else
  std::unique_ptr<arrow::csv::BlockParser> parser_;
};

}  // namespace

std::vector<std::string> split_record(std::string_view record, const Dialect& dialect) {
  std::string standard;
  dialect.standardise(record, standard);
  std::vector<std::string> values;
  if (const auto parser = parse_block(standard, dialect.standard_delimiter(), -1, 1)) {
    std::ignore = parser->VisitLastRow(as_visitor([&](std::string_view value) {
      if (values.size() <= kMaxColumns) values.emplace_back(trim(value));
    }));
  }
  return values;
}

TextParser delimited_parser(Header header, const Dialect& dialect, DecimalMark decimal) {
  return [columns = std::make_shared<const Header>(std::move(header)), dialect,
          decimal](std::shared_ptr<const TextChunk> text) {
    return std::make_unique<DelimitedRecords>(std::move(text), columns, dialect, decimal);
  };
}

}  // namespace spate::input
