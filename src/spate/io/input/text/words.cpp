#include "spate/io/input/text/words.h"

#include <utf8proc.h>

#include <algorithm>
#include <cstdlib>
#include <memory>
#include <new>

#include "spate/io/input/text/values.h"

namespace spate::input {
namespace {

const utf8proc_uint8_t* utf8_bytes(std::string_view text) {
  return reinterpret_cast<const utf8proc_uint8_t*>(text.data());
}

struct CodePoint {
  // The first of the text. A byte that starts none is one of its own, and no letter.
  explicit CodePoint(std::string_view text) : value(static_cast<unsigned char>(text.front())) {
    if (value < 0x80) return;
    bytes =
        std::max<utf8proc_ssize_t>(1, utf8proc_iterate(utf8_bytes(text), std::ssize(text), &value));
  }

  bool is_han() const {
    return (value >= 0x3400 && value <= 0x4DBF) || (value >= 0x4E00 && value <= 0x9FFF) ||
           (value >= 0x20000 && value <= 0x3FFFF);
  }

  bool is_in_words() const {
    const utf8proc_category_t category = utf8proc_category(value);
    return category >= UTF8PROC_CATEGORY_LU && category <= UTF8PROC_CATEGORY_NO;
  }

  utf8proc_int32_t value;
  size_t bytes = 1;
};

}  // namespace

std::optional<std::string> fold_text(std::string_view text) {
  if (std::ranges::all_of(text, [](unsigned char byte) { return byte < 0x80; })) return fold(text);
  utf8proc_uint8_t* mapped = nullptr;
  const utf8proc_ssize_t length =
      utf8proc_map(utf8_bytes(text), std::ssize(text), &mapped,
                   static_cast<utf8proc_option_t>(UTF8PROC_STABLE | UTF8PROC_COMPAT |
                                                  UTF8PROC_COMPOSE | UTF8PROC_CASEFOLD));
  const std::unique_ptr<utf8proc_uint8_t, decltype(&std::free)> owned(mapped, std::free);
  if (length == UTF8PROC_ERROR_NOMEM) throw std::bad_alloc();
  if (length < 0) return std::nullopt;
  return std::string(reinterpret_cast<const char*>(mapped), length);
}

bool is_han(std::string_view word) { return !word.empty() && CodePoint(word).is_han(); }

void append_words(std::string_view text, std::vector<std::string_view>& words) {
  size_t start = 0;
  const auto end_word = [&](size_t end) {
    if (end > start) words.push_back(text.substr(start, end - start));
  };
  for (size_t at = 0; at < text.size();) {
    const CodePoint point(text.substr(at));
    if (point.is_han() || !point.is_in_words()) {
      end_word(at);
      if (point.is_han()) words.push_back(text.substr(at, point.bytes));
      start = at + point.bytes;
    }
    at += point.bytes;
  }
  end_word(text.size());
}

}  // namespace spate::input
