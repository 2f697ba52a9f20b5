// What the first lines of a delimited file show of its layout.

#pragma once

#include <memory>
#include <string>
#include <string_view>
#include <vector>

#include "spate/io/input/formats/text_source.h"

namespace spate::input {

struct CsvLayout {
  struct Row {
    std::string_view text;
    std::vector<std::string> values;  // none if it has a stray quote
    Preamble start;
    Preamble end;
  };

  // Without a delimiter, it takes that of the options or else what splits the lines most evenly.
  CsvLayout(const Preview& preview, bool has_header, std::string_view delimiter = {});

  // Reads the file's rows under these columns, leaving out the first if it is a header.
  std::unique_ptr<Source> open(Preview& preview, Header header, bool first_is_header) const;

  Dialect dialect;
  size_t width = 0;       // of most rows
  std::vector<Row> rows;  // the first few, less any title; never empty
  bool has_title = false;
};

}  // namespace spate::input
