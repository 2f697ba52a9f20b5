#include "spate/io/input/formats/parallel_survey.h"

#include <arrow/filesystem/filesystem.h>
#include <arrow/io/interfaces.h>
#include <xxhash.h>

#include <algorithm>
#include <cstring>
#include <memory>
#include <span>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "spate/base/error.h"
#include "spate/io/input/files/readable.h"
#include "spate/io/input/limits.h"
#include "spate/io/input/text/split_hash.h"

namespace spate::input {
namespace {

// The whole records that follow one another from some place in the file.
struct Stretch {
  // Its places and lines count from the stretch's start.
  struct Record {
    uint64_t hash;
    int32_t start;
    int32_t end;  // after its line end
    int32_t lines;
  };

  int64_t offset = 0;
  std::vector<Record> records;
  int64_t bytes = 0;  // these two include any blank lines after the records
  int64_t lines = 0;
};

struct Segment {
  std::optional<Stretch> guess;
  std::vector<SplitHash::Terms> terms;
};

class ParallelSurvey {
 public:
  ParallelSurvey(const TextToSurvey& text, SurveyRange range, TaskPool& pool)
      : text_(text),
        pool_(pool),
        input_(readable(text.file.system->OpenInputFile(text.file.path), text.file.name)),
        size_(std::min(range.end, readable(input_->GetSize(), text.file.name))),
        round_bytes_(text.segment_bytes * std::clamp(8 * range.threads, 4, 128)),
        scanned_(range.from),
        last_row_end_(range.from),
        open_{.offset = range.from.offset, .first_line = range.from.line} {}

  std::optional<Survey> run() {
    if (size_ <= 2 * text_.segment_bytes || scanned_.offset > size_) return std::nullopt;
    while (read_ < size_) {
      throw_if_stopped(text_.stop);
      const size_t first_chunk = survey_.extents.size();
      for (const Segment& segment : read_round()) {
        hash_.add(segment.terms);
        if (segment.guess && !follow_on_to(*segment.guess)) return std::nullopt;
      }
      if (!(read_ == size_ ? finish() : scan_to(read_))) return std::nullopt;
      const std::span chunks = std::span(survey_.extents).subspan(first_chunk);
      pool_.parallel_for(std::ssize(chunks), [&](int64_t i) {
        chunks[i].checksum = XXH3_64bits(place_of(chunks[i].offset), chunks[i].bytes);
      });
    }
    return std::move(survey_);
  }

 private:
  char* place_of(int64_t offset) { return buffer_.data() + (offset - buffer_offset_); }
  std::string_view between(int64_t first, int64_t end) { return {place_of(first), place_of(end)}; }

  // Where the part of the file begins that SplitHash takes as text.
  int64_t hash_rest() const {
    constexpr int64_t kBlock = SplitHash::kBlockBytes;
    return (size_ / kBlock - 1) * kBlock;
  }

  // The buffer keeps what is still to be hashed, and gains the next segments.
  std::vector<Segment> read_round() {
    const int64_t first = std::exchange(read_, std::min(size_, read_ + round_bytes_));
    const int64_t kept = std::min({first, open_.offset, hash_rest()});
    std::memmove(buffer_.data(), place_of(kept), first - kept);
    buffer_offset_ = kept;
    buffer_.resize_and_overwrite(read_ - kept, [](char* /*text*/, size_t bytes) { return bytes; });

    std::vector<Segment> segments(divide_up(read_ - first, text_.segment_bytes));
    pool_.parallel_for(std::ssize(segments), [&](int64_t i) {
      const int64_t start = first + i * text_.segment_bytes;
      segments[i] = read_segment(start, std::min(read_, start + text_.segment_bytes));
    });
    return segments;
  }

  Segment read_segment(int64_t first, int64_t end) {
    const std::string& name = text_.file.name;
    if (readable(input_->ReadAt(first, end - first, place_of(first)), name) != end - first)
      refuse_changed(name);
    Segment segment = {
        .terms = SplitHash::terms_of(between(first, std::clamp(hash_rest(), first, end)))};
    const size_t feed = between(first, end).find('\n');
    if (first >= scanned_.offset && feed != std::string_view::npos)
      segment.guess = scan(first + static_cast<int64_t>(feed) + 1, end);
    return segment;
  }

  Stretch scan(int64_t first, int64_t end) {
    Stretch stretch = {.offset = first};
    const std::string_view text = between(first, end);
    Scanner scanner(text, text_.dialect, /*final=*/end == size_);
    while (const auto record = scanner.next()) {
      stretch.records.push_back(
          {hash_record(*record), static_cast<int32_t>(record->data() - text.data()),
           static_cast<int32_t>(scanner.position()), static_cast<int32_t>(scanner.lines())});
    }
    stretch.bytes = static_cast<int64_t>(scanner.position());
    stretch.lines = scanner.lines();
    return stretch;
  }

  // The rest are for one thread, and return false if the text has to be left to the Cutter.

  bool follow_on_to(const Stretch& guess) {
    if (!scan_to(guess.offset)) return false;
    return scanned_.offset != guess.offset || take(guess);
  }

  bool scan_to(int64_t end) {
    constexpr int64_t kLongestOpen = 2 * kChunkBytes;
    if (end - open_.offset > kLongestOpen) return false;
    return end <= scanned_.offset || take(scan(scanned_.offset, end));
  }

  bool take(const Stretch& stretch) {
    const TextPlace start = scanned_;
    for (const Stretch::Record& record : stretch.records) {
      const int64_t offset = start.offset + record.start;
      const bool follows_blank = offset > last_row_end_.offset;
      if (follows_blank && (open_.rows == 0 || is_full_at(offset))) return false;
      last_row_end_ = {start.offset + record.end, start.line + record.lines};
      add_row(record.hash);
      if (++open_.rows == kChunkRows || is_full_at(last_row_end_.offset)) cut_at(last_row_end_);
    }
    scanned_ = {start.offset + stretch.bytes, start.line + stretch.lines};
    return true;
  }

  void add_row(uint64_t row_hash) {
    ++rows_;
    mark_ += row_hash;
    text_.sketch.add(row_hash);
    if (text_.known != nullptr && text_.known->contains(mark_))
      survey_.summary.known = {rows_, mark_, last_row_end_};
  }

  bool is_full_at(int64_t offset) const { return offset - open_.offset >= int64_t{kChunkBytes}; }

  void cut_at(TextPlace end) {
    open_.bytes = end.offset - open_.offset;
    survey_.extents.push_back(std::exchange(open_, {.offset = end.offset, .first_line = end.line}));
  }

  bool finish() {
    if (!scan_to(size_) || is_full_at(size_)) return false;
    if (open_.rows > 0) cut_at(scanned_);
    survey_.summary.bytes = size_;
    survey_.summary.mark = mark_;
    survey_.summary.checksum = hash_.finish(between(hash_rest(), size_));
    return true;
  }

  SplitHash hash_;
  const TextToSurvey& text_;
  TaskPool& pool_;
  const std::shared_ptr<arrow::io::RandomAccessFile> input_;
  const int64_t size_;
  const int64_t round_bytes_;

  std::string buffer_;  // the file from `buffer_offset_` to `read_`
  int64_t buffer_offset_ = 0;
  int64_t read_ = 0;

  TextPlace scanned_;
  TextPlace last_row_end_;
  Extent open_;  // the chunk that is being filled
  int64_t rows_ = 0;
  uint64_t mark_ = 0;
  Survey survey_;
};

}  // namespace

std::optional<Survey> survey_in_parallel(const TextToSurvey& text, SurveyRange range,
                                         TaskPool& pool) {
  return ParallelSurvey(text, range, pool).run();
}

}  // namespace spate::input
