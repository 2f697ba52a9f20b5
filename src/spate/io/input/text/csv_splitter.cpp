#include "spate/io/input/text/csv_splitter.h"

#include <hwy/highway.h>

#include <array>
#include <bit>

namespace spate::input {
namespace {

constexpr size_t kBlockBytes = 64;

// The delimiters and line ends of a block.
struct Marks {
  uint64_t bits = 0;  // one for each byte
  int64_t count = 0;
  int64_t line_ends = 0;
};

// It counts in the vectors' lanes, since the baseline of x86-64 cannot count bits.
Marks marks_in(const char* block, char delimiter) {
  namespace hn = hwy::HWY_NAMESPACE;
  const hn::Full128<uint8_t> tag;
  uint64_t bits = 0;
  auto marks = hn::Zero(tag);
  auto line_ends = hn::Zero(tag);
  for (size_t at = 0; at < kBlockBytes; at += 16) {
    const auto bytes = hn::LoadU(tag, reinterpret_cast<const uint8_t*>(block + at));
    const auto are = [&](char c) { return hn::Eq(bytes, hn::Set(tag, static_cast<uint8_t>(c))); };
    const auto ends_line = hn::Or(are('\n'), are('\r'));
    const auto is_mark = hn::Or(are(delimiter), ends_line);
    bits |= hn::BitsFromMask(tag, is_mark) << at;
    marks = hn::Sub(marks, hn::VecFromMask(tag, is_mark));
    line_ends = hn::Sub(line_ends, hn::VecFromMask(tag, ends_line));
  }
  const auto sum = [](auto counts) {
    return static_cast<int64_t>(hn::ReduceSum(hn::Full128<uint64_t>(), hn::SumsOf8(counts)));
  };
  return {bits, sum(marks), sum(line_ends)};
}

// How many bits there are cannot be predicted, so they go in groups, and the last group writes some
// garbage beyond what this returns.
uint32_t* write_positions(const Marks& marks, size_t first, uint32_t* out) {
  constexpr int kGroup = 14;
  constexpr uint64_t kLast = uint64_t{1} << 63;
  uint32_t* const end = out + marks.count;
  for (uint64_t bits = marks.bits; out < end;) {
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
    line_ends += marks.line_ends;
    out = write_positions(marks, at + 1, out);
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
  for (int64_t index = 0; std::string_view& cell : cells) cell = row(index++)[column];
}

}  // namespace spate::input
