// Finds where the records of a dialect end, at the speed of memchr. It agrees with Arrow's CSV
// parser: a line ends with LF, CRLF or CR, and a quote is special only at the start of a value.
// Unlike Arrow, it does not let a stray quote swallow the rows after it.

#pragma once

#include <cstddef>
#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <utility>

namespace spate::input {

inline constexpr std::string_view kByteOrderMark = "\xEF\xBB\xBF";

// How a text parts its records and their values.
struct Dialect {
  std::string delimiter;     // empty for formats of plain lines, which have no quoting either
  bool aligned = false;      // a run of delimiters is one, as spaces are between aligned columns
  bool backslashes = false;  // a quote in a quoted value may be written \"
  bool skip_empty_rows = false;  // a line of delimiters alone counts as blank
  bool comments = false;         // so does one that starts with #
  std::string header;            // and this one, which joining files repeats

  // What parts the values once the text is standard.
  char standard_delimiter() const {
    return delimiter.size() == 1 && !aligned ? delimiter[0] : '\x1F';
  }
  bool is_standard(std::string_view text) const {
    return delimiter.size() == 1 && !aligned && !(backslashes && text.contains("\\\""));
  }
  // Appends the record as RFC 4180 would have it.
  void standardise(std::string_view record, std::string& out) const;

  // Whether a value may end where this part of a line begins.
  bool ends_value(std::string_view rest) const;

  struct Quoted {
    size_t close;  // the closing quote, or the size of the text if it has none
    bool escaped;  // by backslashes
  };
  // Of the value that the text opens with a quote. It has backslash escapes only if those close it
  // on its own line, and doubled quotes do not. So "C:\" is still a path.
  Quoted find_close(std::string_view text) const;
};

// Refers to the text, which must start at a record.
class Scanner {
 public:
  // Unless the text is `final`, more may follow it, and an unfinished last record is left.
  Scanner(std::string_view text, Dialect dialect, bool final = true)
      : text_(text), dialect_(std::move(dialect)), final_(final) {}

  // The next record that is not blank in this dialect, without its line end.
  std::optional<std::string_view> next();

  // Bytes and lines up to the end of the last record or blank line passed.
  size_t position() const { return position_; }
  int64_t lines() const { return lines_; }
  // The lines before the last record returned.
  int64_t lines_before() const { return lines_before_; }
  // Whether that record opens a quote and does not close it. It then ends with the quote's line.
  bool has_stray_quote() const { return stray_quote_; }

 private:
  // Remembers where a character next occurs, so one that the text lacks is looked for only once.
  struct Finder {
    char wanted;
    std::optional<size_t> found;

    size_t from(std::string_view text, size_t start);
  };

  size_t line_end(size_t start);
  size_t after_line_end(size_t end) const;
  std::optional<size_t> record_end(int64_t& inner_lines);
  bool closes_value(size_t open, size_t quote, size_t end) const;
  bool is_blank(std::string_view record) const;

  std::string_view text_;
  Dialect dialect_;
  bool final_;
  size_t position_ = 0;
  int64_t lines_ = 0;
  int64_t lines_before_ = 0;
  bool stray_quote_ = false;
  Finder feed_{'\n'};
  Finder return_{'\r'};
  Finder quote_{'"'};
};

// What a record adds to the mark of its input (see contents.h). Models store marks, so it is the
// same however the text is read, and never changes.
uint64_t hash_record(std::string_view record);

// For one of more than kMaxRowBytes. Throws InputError.
[[noreturn]] void refuse_long_row(const std::string& file_name, int64_t line);

}  // namespace spate::input
