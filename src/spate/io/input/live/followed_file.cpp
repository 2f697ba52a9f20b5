#include "spate/io/input/live/followed_file.h"

#include <arrow/io/interfaces.h>

#include <algorithm>

#include "spate/io/input/files/magic.h"
#include "spate/io/input/files/readable.h"
#include "spate/io/input/limits.h"
#include "spate/io/input/read/column_filter.h"

namespace spate::input {
namespace {

constexpr int64_t kFollowedBytes = kMiB;  // at a time

}  // namespace

FollowedFile::FollowedFile(File file, const Reading& reading, double quiet_seconds)
    : file_(std::move(file)),
      reading_(reading),
      quiet_seconds_(quiet_seconds),
      stream_(file_.open(reading.options.encoding, reading.stop)),
      direct_(stream_.seekable && file_.is_local() ? file_.open_seekable() : nullptr),
      head_(bytes_at(0, Bookmark::kHeadBytes)),
      is_binary_(is_columnar(head_)) {}

FollowedFile::~FollowedFile() = default;

std::string FollowedFile::bytes_at(int64_t offset, int64_t count) {
  std::string text(count, '\0');
  if (direct_) {
    text.resize(readable(direct_->ReadAt(offset, count, text.data()), file_.name));
    return text;
  }
  if (offset < streamed_) {
    stream_ = file_.open(reading_.options.encoding, reading_.stop);
    streamed_ = 0;
  }
  const auto fill = [&](std::span<char> out) {
    size_t filled = 0;
    for (size_t bytes = 1; bytes > 0 && filled < out.size(); filled += bytes)
      bytes = stream_.read(out.subspan(filled));
    streamed_ += static_cast<int64_t>(filled);
    return filled;
  };
  for (std::string passed; streamed_ < offset;) {
    passed.resize(std::min(offset - streamed_, kFollowedBytes));
    if (fill(passed) < passed.size()) return {};
  }
  text.resize(fill(text));
  return text;
}

Excerpt FollowedFile::tail_of_binary() {
  const int64_t bytes = std::min(file_.size, Bookmark::kHeadBytes);
  return Excerpt::of(file_.read(file_.size - bytes, bytes) + std::to_string(file_.size));
}

bool FollowedFile::has(const Bookmark& bookmark) {
  if (bookmark.place.offset == 0) return true;
  if (!starts_like(bookmark)) return false;
  const Excerpt& tail = bookmark.tail;
  return is_binary_ ? tail == tail_of_binary()
                    : tail.begins(bytes_at(bookmark.place.offset - tail.bytes, tail.bytes));
}

bool FollowedFile::ends_before(const Bookmark& bookmark) {
  return !is_binary_ && bookmark.head.bytes == Bookmark::kHeadBytes && starts_like(bookmark) &&
         bytes_at(bookmark.place.offset - 1, 1).empty();
}

void FollowedFile::pass_over_known(Bookmark& bookmark, TaskPool& pool) {
  const std::unique_ptr<Source> source = open_source(file_, reading_);
  if (!source) return;
  if (is_binary_) {
    int64_t rows = 0;
    uint64_t mark = 0;
    for (Chunk&& chunk : source->read_all(every_column)) {
      rows += chunk.rows;
      mark = std::ranges::fold_left(chunk.row_hashes(), mark, std::plus());
    }
    if (reading_.known->contains(mark))
      bookmark = {{rows}, Excerpt::of(head_), tail_of_binary(), rows, mark};
    return;
  }
  const auto [rows, mark, end] = source->survey(pool, {.threads = pool.threads()}).summary.known;
  if (end.offset <= bookmark.place.offset) return;
  const int64_t tail = std::min(end.offset, Bookmark::kTailBytes);
  bookmark = {end, Excerpt::of(head_), Excerpt::of(bytes_at(end.offset - tail, tail)), rows, mark};
}

FollowedFile::Left FollowedFile::read(Bookmark& bookmark, OpenQuoteTimer& open_quote,
                                      std::vector<Chunk>& chunks) {
  bookmark.head = Excerpt::of(head_);  // which may have been shorter the last time
  return is_binary_ ? read_binary(bookmark, chunks) : read_text(bookmark, open_quote, chunks);
}

bool FollowedFile::find_layout() {
  for (int64_t bytes = 64 * kKiB; !layout_; bytes *= 4) {
    const std::string head = bytes_at(0, bytes);
    const bool is_all = std::ssize(head) < bytes;
    const bool is_final = is_all ? !may_grow() : bytes > int64_t{kMaxRowBytes};
    layout_ = layout_of(file_, head, reading_, is_final);
    // Its only row may lack a line end.
    if (!layout_ && is_all && quiet_seconds_ > 1) layout_ = layout_of(file_, head, reading_, true);
    if (is_all || is_final) break;
  }
  return layout_.has_value();
}

FollowedFile::Left FollowedFile::read_text(Bookmark& bookmark, OpenQuoteTimer& open_quote,
                                           std::vector<Chunk>& chunks) {
  if (!find_layout()) return quiet_seconds_ > 1 ? Left::kNothing : Left::kUnfinishedRow;
  if (bookmark.place.offset == 0) bookmark.place = layout_->first_row;
  const std::string more = bytes_at(bookmark.place.offset + std::ssize(rest_), kFollowedBytes);
  const bool at_end = std::ssize(more) < kFollowedBytes;
  rest_ += more;
  rest_.erase(0, cut_chunks(*layout_, rest_, at_end && !may_grow(), bookmark, chunks));
  require_short_rest(rest_, file_.name, bookmark);
  if (!at_end) return Left::kMore;
  open_quote.cut_if_overdue(*layout_, rest_, bookmark, chunks);
  return rest_.empty() ? Left::kNothing : take_last_line(bookmark, chunks);
}

// Many files end without a line end, but so does a writer's buffer. So the line has to look whole,
// and to have been left alone for a while; longer, if its last value could still be coming.
FollowedFile::Left FollowedFile::take_last_line(Bookmark& bookmark, std::vector<Chunk>& chunks) {
  const std::string& delimiter = layout_->dialect.delimiter;
  const double patience = !delimiter.empty() && rest_.ends_with(delimiter) ? 300 : 10;
  if (quiet_seconds_ < patience || rest_.contains('\n')) return Left::kUnfinishedRow;
  Bookmark after = bookmark;
  std::vector<Chunk> last;
  cut_chunks(*layout_, rest_, true, after, last);
  if (last.empty() || last.front().parse()->faults.count() > 0) return Left::kNothing;
  bookmark = after;
  chunks.push_back(std::move(last.front()));
  return Left::kNothing;
}

FollowedFile::Left FollowedFile::read_binary(Bookmark& bookmark, std::vector<Chunk>& chunks) {
  if (!source_) {
    source_ = open_source(file_, reading_);
    cursor_.emplace(source_->read_all(every_column));
    bookmark.tail = tail_of_binary();
  }
  std::optional<Chunk> chunk = cursor_->next();
  if (!chunk) return Left::kNothing;
  rows_met_ += chunk->rows;
  if (rows_met_ <= bookmark.place.offset) return Left::kMore;
  bookmark.place.offset = bookmark.rows = rows_met_;
  for (const uint64_t hash : chunk->row_hashes()) bookmark.mark += hash;
  chunks.push_back(*std::move(chunk));
  return Left::kMore;
}

}  // namespace spate::input
