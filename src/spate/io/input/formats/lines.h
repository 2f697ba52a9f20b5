// Formats in which a line is a row, made of words that say which column they belong to.

#pragma once

#include <functional>
#include <memory>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "spate/io/input/formats/text_source.h"

namespace spate::input {

using Words = std::span<const std::string_view>;

// Takes the values of a row. A column that is named twice, in any letter case, holds a list.
class RowSink {
 public:
  virtual ~RowSink() = default;

  // The value must be part of the line. A row that gives no value to a column
  // of Hint::kWeight weighs 1.
  virtual void add(std::string_view column, Hint hint, std::string_view value,
                   std::optional<float> weight = {}) = 0;
};

// Returns why the line is bad, or "".
using LineParser = std::function<std::string(Words words, RowSink& row)>;

// The words of each of a file's first lines. With `comments`, a word that starts with # begins one.
std::vector<std::vector<std::string_view>> first_words(const Preview& preview,
                                                       bool comments = true);

// Whether a first line could be a table's header, rather than a row that is damaged.
bool may_be_header(Words words);

// Whether a line has several words, and parses into that many values.
bool parses(Words words, const LineParser& parser, int fewest_values = 2);

// Whether most of the first lines parse and have several words, with no header above them.
bool parses_first_lines(const Preview& preview, const LineParser& parser);

// The header holds any columns that are known beforehand. Throws if there is a model, and the first
// lines have none of its columns.
std::unique_ptr<Source> open_lines(Preview& preview, Header header, LineParser parser,
                                   bool comments = true);

// Takes the label from the front of a libsvm or libffm line, which has none if it is to be scored.
Words take_label(Words words, RowSink& row);

std::optional<float> finite_number(std::string_view text);

}  // namespace spate::input
