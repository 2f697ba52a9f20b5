// Cuts a stream of text into chunks of whole records, counting bytes and lines as it goes.

#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>

#include "spate/base/function_ref.h"
#include "spate/io/input/files/file.h"
#include "spate/io/input/text/scanner.h"

namespace spate::input {

struct Cut {
  std::string_view text;  // valid until the cutter's next call
  int64_t offset = 0;     // in the stream
  int64_t first_line = 1;
  int64_t rows = 0;
};

// What comes before the first record, such as a title and a header.
struct Preamble {
  size_t bytes = 0;
  int64_t lines = 0;
};

// Owns the stream, and drops a byte order mark. One thread at a time may use it.
class Cutter {
 public:
  Cutter(std::string file_name, ByteStream stream);

  // The first whole lines, about 64 KiB of them and more if they are long. It consumes nothing.
  std::string_view head();
  void skip(Preamble preamble);
  // Does nothing if it is past that place.
  void skip_to(TextPlace place);
  // It shows each record, and the place after it, to `visit`.
  using Visit = FunctionRef<void(std::string_view record, TextPlace after)>;
  std::optional<Cut> next(const Dialect& dialect, Visit visit = [](std::string_view, TextPlace) {});
  // The next bytes, or as many as are left. They are valid until the next call, and lines are not
  // counted.
  std::string_view take(size_t bytes);

  TextPlace place() const { return {offset_, line_}; }
  // Whether offsets in the stream are offsets in the file.
  bool seekable() const { return stream_.seekable; }
  // About how many of the file's own bytes, compressed or not, the cuts so far came from.
  double file_position() const;

 private:
  std::string_view pending() const { return {buffer_.data() + begin_, end_ - begin_}; }
  void read_more();
  void read_at_least(size_t bytes);

  std::string file_name_;
  ByteStream stream_;
  std::string buffer_;
  size_t begin_ = 0;
  size_t end_ = 0;
  bool exhausted_ = false;
  int64_t offset_ = 0;
  int64_t line_ = 1;
};

}  // namespace spate::input
