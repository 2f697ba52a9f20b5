#include "spate/io/input/text/csv_splitter.h"

#include <hwy/highway.h>

#include <array>
#include <bit>

namespace spate::input {
namespace {

constexpr size_t kBlockBytes = 64;

// A bit for each byte of a block.
struct Marks {
  uint64_t delimiters = 0;
  uint64_t line_ends = 0;
};

Marks marks_in(const char* block, char delimiter) {
  namespace hn = hwy::HWY_NAMESPACE;
  const hn::Full128<uint8_t> tag;
  Marks marks;
  for (size_t at = 0; at < kBlockBytes; at += 16) {
    const auto bytes = hn::LoadU(tag, reinterpret_cast<const uint8_t*>(block + at));
    const auto are = [&](char c) { return hn::Eq(bytes, hn::Set(tag, static_cast<uint8_t>(c))); };
    marks.delimiters |= hn::BitsFromMask(tag, are(delimiter)) << at;
    marks.line_ends |= hn::BitsFromMask(tag, hn::Or(are('\n'), are('\r'))) << at;
  }
  return marks;
}

// How many bits there are cannot be predicted, so they go in groups, and the last group writes some
// garbage beyond what this returns.
uint32_t* write_positions(uint64_t bits, size_t first, uint32_t* out) {
  constexpr int kGroup = 14;
  constexpr uint64_t kLast = uint64_t{1} << 63;
  uint32_t* const end = out + std::popcount(bits);
  while (out < end) {
    for (int i = 0; i < kGroup; ++i, bits &= bits - 1) {
      *out++ = static_cast<uint32_t>(first + std::countr_zero(bits | kLast));
    }
  }
  return end;
}

}  // namespace

std::optional<CsvSplitter> CsvSplitter::split(std::string_view text, char delimiter, int64_t rows,
                                              int64_t columns) {
  const std::string_view line_end = text.ends_with("\r\n") ? "\r\n" : "\n";
  const int64_t marks_in_row = columns - 1 + std::ssize(line_end);
  const int64_t all_marks = rows * marks_in_row;
  if (all_marks > std::ssize(text) || !text.ends_with('\n') || text.contains('"')) return {};

  CsvSplitter split;
  split.text_ = text.data();
  split.marks_in_row_ = marks_in_row;
  // NOLINTNEXTLINE(modernize-avoid-c-arrays)
  split.starts_ = std::make_unique_for_overwrite<uint32_t[]>(1 + all_marks + 2 * kBlockBytes);
  split.starts_[0] = 0;
  uint32_t* out = &split.starts_[1];
  const uint32_t* const end = out + all_marks;

  int64_t line_ends = 0;
  std::array<char, kBlockBytes> padded = {};
  for (size_t at = 0; at < text.size(); at += kBlockBytes) {
    const char* block = &text[at];
    if (text.size() - at < kBlockBytes) {
      text.copy(padded.data(), kBlockBytes, at);
      block = padded.data();
    }
    const Marks marks = marks_in(block, delimiter);
    line_ends += std::popcount(marks.line_ends);
    out = write_positions(marks.delimiters | marks.line_ends, at + 1, out);
    if (out > end) return {};
  }
  if (out != end || line_ends != rows * std::ssize(line_end)) return {};

  // If each row has its own line end in place, none is left to stand for a delimiter.
  for (int64_t row = 0; row < rows; ++row) {
    const size_t last_cell_end = split.starts_[row * marks_in_row + columns] - 1;
    if (!text.substr(last_cell_end).starts_with(line_end)) return {};
  }
  return split;
}

void CsvSplitter::read(int64_t column, std::span<std::string_view> cells) const {
  const char* const text = text_;
  const int64_t stride = marks_in_row_;
  const uint32_t* const starts = &starts_[column];
  for (int64_t at = 0; std::string_view& cell : cells) {
    cell = {text + starts[at], starts[at + 1] - starts[at] - 1};
    at += stride;
  }
}

}  // namespace spate::input
