#include "spate/io/input/text/scanner.h"

#include <xxhash.h>

#include <algorithm>

#include "spate/base/error.h"
#include "spate/base/text.h"
#include "spate/io/input/limits.h"
#include "spate/io/input/text/values.h"

namespace spate::input {
namespace {

bool is_line_end(char c) { return c == '\n' || c == '\r'; }

bool is_escape(std::string_view text) {
  return text.starts_with("\\\"") || text.starts_with("\\\\");
}

size_t count_in(std::string_view line, std::string_view delimiter) {
  size_t count = 0;
  for (size_t at = 0; (at = line.find(delimiter, at)) != std::string_view::npos; ++count)
    at += delimiter.size();
  return count;
}

// Whether the lines in `text`, which the quotes round `value` would join, are rows. Rows keep to
// one count of delimiters, and the quotes then hide as many. Prose has commas too, but it puts
// spaces after them, and does not keep to one count for long.
bool is_run_of_rows(std::string_view text, std::string_view value, std::string_view delimiter) {
  constexpr size_t kEnoughDelimiters = 16;
  Scanner lines(text, {});
  const size_t each = count_in(lines.next().value_or(""), delimiter);
  size_t later = 0;
  size_t alike = 0;
  for (; const auto line = lines.next(); ++later)
    alike += count_in(*line, delimiter) == each ? 1 : 0;
  const size_t hidden = count_in(value, delimiter);
  if (alike * each == 0 || 10 * alike < 9 * later || hidden == 0) return false;
  const bool may_be_prose = delimiter == " " || (delimiter == "," && value.contains(", ")) ||
                            (delimiter == ";" && value.contains("; "));
  return alike * each >= kEnoughDelimiters || (hidden >= each && !may_be_prose);
}

}  // namespace

bool Dialect::ends_value(std::string_view rest) const {
  if (rest.starts_with(delimiter)) return true;
  rest.remove_prefix(std::min(rest.find_first_not_of(' '), rest.size()));
  return rest.empty() || is_line_end(rest[0]) || rest.starts_with(delimiter);
}

Dialect::Quoted Dialect::find_close(std::string_view text) const {
  const auto next_quote = [&](size_t from) { return std::min(text.find('"', from), text.size()); };
  const size_t first = next_quote(1);
  size_t close = first;
  while (text.substr(close).starts_with("\"\"")) close = next_quote(close + 2);
  if (!backslashes || first == text.size() || text[first - 1] != '\\') return {close, false};

  const bool closes_well = close < text.size() && ends_value(text.substr(close + 1)) &&
                           std::ranges::none_of(text.substr(0, close), is_line_end);
  if (closes_well) return {close, false};
  size_t at = 1;
  while (at < text.size() && text[at] != '"' && !is_line_end(text[at]))
    at += is_escape(text.substr(at)) ? 2 : 1;
  const bool escaped = text.substr(at).starts_with('"') && ends_value(text.substr(at + 1));
  return {escaped ? at : close, escaped};
}

void Dialect::standardise(std::string_view record, std::string& out) const {
  const auto take = [&](size_t bytes) {
    const std::string_view taken = record.substr(0, bytes);
    record.remove_prefix(taken.size());
    return taken;
  };
  if (aligned) take(record.find_first_not_of(delimiter));
  while (true) {
    if (record.starts_with('"')) {
      const auto [close, escaped] = find_close(record);
      const std::string_view value = take(close + 1);
      for (size_t at = 0; at < value.size(); ++at) {
        if (escaped && is_escape(value.substr(at))) {
          ++at;
          if (value[at] == '"') out += '"';
        }
        out += value[at];
      }
    }
    out += take(record.find(delimiter));
    if (record.empty()) return;
    take(aligned ? record.find_first_not_of(delimiter) : delimiter.size());
    if (aligned && record.empty()) return;
    out += standard_delimiter();
  }
}

size_t Scanner::Finder::from(std::string_view text, size_t start) {
  if (!found || *found < start) found = std::min(text.find(wanted, start), text.size());
  return *found;
}

size_t Scanner::line_end(size_t start) {
  return std::min(feed_.from(text_, start), return_.from(text_, start));
}

size_t Scanner::after_line_end(size_t end) const {
  return text_.substr(end).starts_with("\r\n") ? end + 2 : std::min(end + 1, text_.size());
}

std::optional<size_t> Scanner::record_end(int64_t& inner_lines) {
  size_t end = line_end(position_);
  if (dialect_.delimiter.empty()) return end;
  for (size_t at = quote_.from(text_, position_); at < end; at = quote_.from(text_, at + 1)) {
    if (at > position_ && !text_.substr(0, at).ends_with(dialect_.delimiter)) continue;
    const size_t open = at;
    at += dialect_.find_close(text_.substr(at)).close;
    if (at < end) continue;

    const size_t last = std::min(text_.find_first_of("\r\n", at), text_.size());
    const bool fits = last - position_ <= kMaxRowBytes;
    if (fits && last == text_.size() && !final_) return std::nullopt;
    if (!fits || !closes_value(open, at, last)) {
      stray_quote_ = true;
      quote_.found.reset();
      break;
    }
    for (; end < at; end = line_end(after_line_end(end))) ++inner_lines;
  }
  return end;
}

// Whether a quote on a later line, which stops at `end`, ends the value that starts at `open`.
bool Scanner::closes_value(size_t open, size_t quote, size_t end) const {
  if (quote == text_.size()) return false;
  return dialect_.ends_value(text_.substr(quote + 1)) &&
         !is_run_of_rows(text_.substr(position_, end - position_), text_.substr(open, quote - open),
                         dialect_.delimiter);
}

bool Scanner::is_blank(std::string_view record) const {
  if (dialect_.comments && trim(record).starts_with('#')) return true;
  const bool is_empty = std::ranges::all_of(record, [&](char c) {
    if (dialect_.delimiter.contains(c) && !dialect_.aligned) return dialect_.skip_empty_rows;
    return c == ' ' || c == '\t';
  });
  if (record.starts_with(kByteOrderMark)) record.remove_prefix(kByteOrderMark.size());
  return is_empty || record == dialect_.header;
}

std::optional<std::string_view> Scanner::next() {
  while (position_ < text_.size()) {
    int64_t inner_lines = 0;
    stray_quote_ = false;
    const std::optional<size_t> end = record_end(inner_lines);
    if (!end) break;
    // A last CR may be half of a CRLF.
    const std::string_view tail = text_.substr(*end);
    if (!final_ && (tail.empty() || tail == "\r")) break;

    const std::string_view record = text_.substr(position_, *end - position_);
    position_ = after_line_end(*end);
    lines_before_ = lines_;
    lines_ += inner_lines + 1;
    if (!is_blank(record)) return record;
  }
  return std::nullopt;
}

uint64_t hash_record(std::string_view record) { return XXH3_64bits(record.data(), record.size()); }

void refuse_long_row(const std::string& file_name, int64_t line) {
  throw InputError("{}, line {}: the row is longer than the limit of {}. Check its line ends",
                   file_name, line, format_bytes(kMaxRowBytes));
}

}  // namespace spate::input
