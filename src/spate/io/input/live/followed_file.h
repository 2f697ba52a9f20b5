// One file of a folder that is followed, from where it was last left to where it ends for now.

#pragma once

#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "spate/io/input/live/growing_text.h"

namespace spate::input {

// In a binary file, a bookmark's offset counts rows and its tail is the end of the file. Its calls
// throw InputError if it cannot be read, which may be because it is not whole yet.
class FollowedFile {
 public:
  // `quiet_seconds` is the time since it last changed. The reading must outlive it.
  FollowedFile(File file, const Reading& reading, double quiet_seconds);
  ~FollowedFile();

  // Only plain text on a disk can be read while it is being written.
  bool may_grow() const { return direct_ != nullptr && !is_binary_; }
  // Whether it is the file that the bookmark was made in, or that with more rows.
  bool has(const Bookmark& bookmark);
  // Whether it is that file as it was some time before, as a copy of it would be.
  bool ends_before(const Bookmark& bookmark);

  // Moves the bookmark past the rows of Reading::known.
  void pass_over_known(Bookmark& bookmark, TaskPool& pool);

  enum class Left {
    kMore,
    kUnfinishedRow,  // which may be taken as it is later on, although the file does not change
    kNothing,
  };
  // Appends the next few chunks, and moves the bookmark past them.
  Left read(Bookmark& bookmark, OpenQuoteTimer& open_quote, std::vector<Chunk>& chunks);

 private:
  bool starts_like(const Bookmark& bookmark) const { return bookmark.head.begins(head_); }
  // Of its text once decompressed: that many, unless it ends first.
  std::string bytes_at(int64_t offset, int64_t count);
  Excerpt tail_of_binary();
  bool find_layout();
  Left read_text(Bookmark& bookmark, OpenQuoteTimer& open_quote, std::vector<Chunk>& chunks);
  Left take_last_line(Bookmark& bookmark, std::vector<Chunk>& chunks);
  Left read_binary(Bookmark& bookmark, std::vector<Chunk>& chunks);

  const File file_;
  const Reading& reading_;
  const double quiet_seconds_;

  ByteStream stream_;
  int64_t streamed_ = 0;
  std::shared_ptr<arrow::io::RandomAccessFile> direct_;  // or null, if the stream has to do
  std::string head_;
  bool is_binary_;

  std::optional<TextLayout> layout_;
  std::string rest_;  // what follows the bookmark, and has been read

  std::unique_ptr<Source> source_;
  std::optional<ChunkCursor> cursor_;
  int64_t rows_met_ = 0;
};

}  // namespace spate::input
