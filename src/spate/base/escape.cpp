#include "spate/base/escape.h"

#include <fmt/format.h>

#include <array>
#include <bit>
#include <cstdint>
#include <optional>

namespace spate {
namespace {

struct CodePoint {
  uint32_t value;
  size_t bytes;
};

// The one that the text starts with, if that is valid UTF-8.
std::optional<CodePoint> first_code_point(std::string_view text) {
  const auto lead = static_cast<uint8_t>(text.front());
  const size_t bytes = std::countl_one(lead);
  if (bytes == 0) return CodePoint{lead, 1};
  if (bytes == 1 || bytes > 4 || bytes > text.size()) return std::nullopt;
  uint32_t value = lead & (0x7fU >> bytes);
  for (const char next : text.substr(1, bytes - 1)) {
    if ((next & 0xc0) != 0x80) return std::nullopt;
    value = (value << 6) | (next & 0x3f);
  }
  constexpr std::array<uint32_t, 5> kLeastOfLength = {0, 0, 0x80, 0x800, 0x10000};
  const bool is_surrogate = value >= 0xd800 && value <= 0xdfff;
  if (value < kLeastOfLength[bytes] || is_surrogate || value > 0x10ffff) return std::nullopt;
  return CodePoint{value, bytes};
}

// DEL and the C1 controls; bidirectional embeddings and overrides; and isolates.
bool is_high_control(uint32_t value) {
  return (value >= 0x7f && value <= 0x9f) || (value >= 0x202a && value <= 0x202e) ||
         (value >= 0x2066 && value <= 0x2069);
}

}  // namespace

std::string escape_controls(std::string_view text, std::string_view kept) {
  std::string safe;
  safe.reserve(text.size());
  while (!text.empty()) {
    const std::optional<CodePoint> point = first_code_point(text);
    const size_t bytes = point ? point->bytes : 1;
    if (!point || (point->value < ' ' && !kept.contains(text.front()))) {
      safe += fmt::format("\\x{:02x}", static_cast<uint8_t>(text.front()));
    } else if (is_high_control(point->value)) {
      safe += fmt::format("\\u{:04x}", point->value);
    } else {
      safe += text.substr(0, bytes);
    }
    text.remove_prefix(bytes);
  }
  return safe;
}

}  // namespace spate
