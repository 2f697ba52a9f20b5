#include "spate/io/input/redact.h"

#include <algorithm>

#include "spate/base/text.h"

namespace spate {
namespace {

// Of the quotation that the text starts with, or of all the text if that is not closed.
size_t quotation_length(std::string_view text) {
  for (size_t i = 1; i < text.size(); i += text[i] == '\\' ? 2 : 1) {
    if (text[i] == '"') return i + 1;
  }
  return text.size();
}

}  // namespace

std::string redact_values(std::string_view message, std::span<const std::string> columns) {
  std::string redacted;
  while (!message.empty()) {
    // A file's name is not quoted, and may have a quote of its own.
    const bool opens = message.front() == '"' &&
                       (redacted.empty() || redacted.back() == ' ' || redacted.back() == '(');
    const std::string_view part = message.substr(0, opens ? quotation_length(message) : 1);
    const bool stays =
        !opens || redacted.ends_with("column ") || std::ranges::contains(columns, part, quote);
    redacted += stays ? part : "\"...\"";
    message.remove_prefix(part.size());
  }
  return redacted;
}

}  // namespace spate
