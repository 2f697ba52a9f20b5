#include "spate/io/input/text/cutter.h"

#include <algorithm>
#include <cstring>

#include "spate/base/error.h"
#include "spate/base/text.h"
#include "spate/io/input/limits.h"

namespace spate::input {

Cutter::Cutter(std::string file_name, ByteStream stream)
    : file_name_(std::move(file_name)), stream_(std::move(stream)) {
  read_at_least(kByteOrderMark.size());
  if (pending().starts_with(kByteOrderMark)) skip({.bytes = kByteOrderMark.size()});
}

void Cutter::read_more() {
  constexpr size_t kReadBytes = 256 * kKiB;
  if (buffer_.size() - end_ < kReadBytes) {
    std::memmove(buffer_.data(), buffer_.data() + begin_, end_ - begin_);
    end_ -= std::exchange(begin_, 0);
    if (buffer_.size() < 2 * end_ + kReadBytes) buffer_.resize(2 * end_ + kReadBytes);
  }
  const size_t count = stream_.read(std::span(buffer_).subspan(end_, kReadBytes));
  end_ += count;
  exhausted_ = count == 0;
}

void Cutter::read_at_least(size_t bytes) {
  while (!exhausted_ && pending().size() < bytes) read_more();
}

std::string_view Cutter::head() {
  constexpr int64_t kHeadLines = 16;
  for (size_t bytes = 64 * kKiB;; bytes *= 4) {
    read_at_least(bytes + 1);
    if (pending().size() <= bytes) return pending();
    Scanner lines(pending().substr(0, bytes), {}, false);
    int64_t count = 0;
    while (lines.next()) ++count;
    if (count >= kHeadLines || bytes >= kMaxRowBytes) {
      return pending().substr(0, lines.position() > 0 ? lines.position() : bytes + 1);
    }
  }
}

void Cutter::skip(Preamble preamble) {
  read_at_least(preamble.bytes);
  const size_t bytes = std::min(preamble.bytes, pending().size());
  begin_ += bytes;
  offset_ += static_cast<int64_t>(bytes);
  line_ += preamble.lines;
}

void Cutter::skip_to(TextPlace place) {
  if (offset_ >= place.offset) return;
  while (offset_ < place.offset && !take(std::min<size_t>(place.offset - offset_, kMiB)).empty()) {
  }
  line_ = place.line;
}

std::string_view Cutter::take(size_t bytes) {
  read_at_least(bytes);
  const std::string_view text = pending().substr(0, bytes);
  skip({.bytes = text.size()});
  return text;
}

std::optional<Cut> Cutter::next(const Dialect& dialect, Visit visit) {
  Preamble taken;
  int64_t rows = 0;
  const auto full = [&](size_t bytes) { return rows == kChunkRows || bytes >= kChunkBytes; };
  while (true) {
    Scanner scanner(pending().substr(taken.bytes), dialect, exhausted_);
    while (!full(taken.bytes + scanner.position()) || rows == 0) {
      const auto record = scanner.next();
      if (!record) break;
      if (record->size() > kMaxRowBytes) {
        refuse_long_row(file_name_, line_ + taken.lines + scanner.lines_before());
      }
      ++rows;
      visit(*record, {offset_ + static_cast<int64_t>(taken.bytes + scanner.position()),
                      line_ + taken.lines + scanner.lines()});
    }
    taken.bytes += scanner.position();
    taken.lines += scanner.lines();
    if (rows == 0) skip(std::exchange(taken, {}));

    const std::string_view rest = pending().substr(taken.bytes);
    if (full(taken.bytes) || (exhausted_ && rest.empty())) break;
    if (rest.size() > kMaxRowBytes + 1) refuse_long_row(file_name_, line_ + taken.lines);
    // An unfinished record is scanned again, so a long one must not be read in small steps.
    read_at_least(pending().size() + rest.size() + 1);
  }
  if (rows == 0) return std::nullopt;
  const Cut cut{pending().substr(0, taken.bytes), offset_, line_, rows};
  skip(taken);
  return cut;
}

double Cutter::file_position() const {
  const auto used = static_cast<double>(offset_);
  const double share = used / std::max(1.0, used + static_cast<double>(pending().size()));
  return share * static_cast<double>(*stream_.file_bytes);
}

}  // namespace spate::input
