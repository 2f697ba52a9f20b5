#include "spate/io/input/read/stream.h"

#include <algorithm>

#include "spate/base/error.h"
#include "spate/io/input/limits.h"
#include "spate/io/input/read/survey.h"

namespace spate::input {

Chunks stream_files(std::vector<File> files, Reading reading, ColumnFilter wanted) {
  double total = 0;
  for (const File& file : files) total += static_cast<double>(file.size);
  const bool sized = std::ranges::none_of(files, &File::is_pipe);

  double done = 0;
  int64_t index = 0;
  int64_t rows = 0;
  for (const File& file : files) {
    const auto size = static_cast<double>(file.size);
    const std::unique_ptr<Source> source = open_source(file, reading);
    if (!source) continue;
    for (const int64_t first = index; Chunk&& chunk : source->read_all(wanted)) {
      chunk.starts_file = index == first;
      chunk.index = index++;
      chunk.first_row = std::exchange(rows, rows + chunk.rows);
      if (sized) chunk.progress = std::min(1.0, (done + chunk.file_share * size) / total);
      co_yield std::move(chunk);
    }
    done += size;
  }
  if (rows == 0) refuse_no_rows(files);
}

Chunks in_windows(Chunks chunks, int64_t window_rows, int64_t first_window) {
  int64_t window = 0;
  int64_t rows = 0;
  for (Chunk&& chunk : chunks) {
    const bool wanted = window >= first_window;
    rows += chunk.rows;
    chunk.ends_window = rows >= window_rows;
    if (chunk.ends_window) {
      ++window;
      rows = 0;
    }
    if (wanted) co_yield std::move(chunk);
  }
}

Chunks each_of(std::vector<Chunk> chunks) {
  for (Chunk& chunk : chunks) co_yield std::move(chunk);
}

std::optional<Chunk> OnceOnly::next() {
  std::optional<Chunk> chunk = rest_.next();
  if (sketch_ == nullptr) return chunk;
  const uint64_t mark = chunk ? sketch_->add(chunk->row_hashes()) : 0;
  const std::scoped_lock lock(mutex_);
  if (!chunk) {
    all_read_ = true;
    return chunk;
  }
  if (chunk->starts_file) read_.files.push_back(0);
  read_.rows += chunk->rows;
  read_.all += mark;
  read_.files.back() += mark;
  return chunk;
}

std::optional<Contents> OnceOnly::contents() const {
  const std::scoped_lock lock(mutex_);
  return all_read_ ? std::optional(read_) : std::nullopt;
}

std::vector<Chunk> OnceOnly::sample() {
  if (sampled_.empty()) {
    check_unread();
    for (int64_t rows = 0, bytes = 0; rows < kSampleRows && bytes < int64_t{kSampleBytes};) {
      std::optional<Chunk> chunk = next();
      ended_ = !chunk;
      if (ended_) break;
      rows += chunk->rows;
      bytes += chunk->bytes;
      sampled_.push_back(*std::move(chunk));
    }
  }
  return sampled_;
}

Chunks OnceOnly::take() {
  check_unread();
  taken_ = true;
  return replay();
}

Chunks OnceOnly::replay() {
  for (Chunk&& chunk : each_of(sampled_)) co_yield std::move(chunk);
  while (std::optional<Chunk> chunk = next()) co_yield *std::move(chunk);
}

void OnceOnly::check_unread() const {
  if (taken_) throw InputError("a pipe can be read only once. For more passes, save it as a file");
}

}  // namespace spate::input
