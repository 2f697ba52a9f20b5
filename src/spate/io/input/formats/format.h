// A file format. To add one, define it in a file here and list it in registry.cpp.

#pragma once

#include <memory>
#include <string_view>

#include "spate/io/input/source.h"
#include "spate/io/input/text/cutter.h"

namespace spate::input {

// A file of which only the first lines have been read.
struct Preview {
  const File& file;
  const Reading& reading;
  Cutter cutter;
  std::string_view head;  // in the cutter
};

struct Format {
  std::string_view name;  // for --format, and as a file name's extension
  bool (*recognises)(const Preview& preview);
  std::unique_ptr<Source> (*open)(Preview& preview);
  std::string_view binary_title;  // what messages call it, unless it is text
};

}  // namespace spate::input
