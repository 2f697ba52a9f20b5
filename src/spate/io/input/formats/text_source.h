// What the formats of text have in common: they are cut into chunks alike, and differ in how a
// chunk is parsed.

#pragma once

#include <functional>
#include <memory>
#include <string>

#include "spate/io/input/formats/format.h"

namespace spate::input {

// Keeps its text, to work out line numbers when a row turns out to be bad.
class TextRecords : public Records {
 public:
  TextRecords(std::shared_ptr<const TextChunk> chunk, Dialect dialect);

  std::string where(int64_t row) const final;

 protected:
  const TextChunk& chunk() const { return *chunk_; }
  const Dialect& dialect() const { return dialect_; }
  bool is_text() const { return is_text_; }
  // Whether a record is valid UTF-8, with no zero byte. If not, its row becomes bad.
  bool check_encoding(int64_t row, std::string_view record);

 private:
  std::shared_ptr<const TextChunk> chunk_;
  Dialect dialect_;
  bool is_text_;
};

// Throws if the file is not text, or its first line is over the limit.
void require_text(const Preview& preview);
// Where rows name their own columns, any file at all could be scored. So this throws if there is a
// model, and the file's first rows have none of its columns.
void require_trained_column(const Preview& preview, const TextParser& parser);
// Throws if this part of the head, which is not a row, is not valid UTF-8.
void require_utf8(const Preview& preview, std::string_view text, int64_t line);

std::unique_ptr<Source> open_text(Preview& preview, const Dialect& dialect, Preamble preamble,
                                  TextParser parser);

// Names for columns that have none in the file: those that the model has, with or without its
// label, or else c1, c2, ...
std::vector<std::string> positional_names(size_t count, const Preview& preview);

}  // namespace spate::input
