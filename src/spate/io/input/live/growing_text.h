// Reads text that is still being written, and knows it again later.

#pragma once

#include <nlohmann/json_fwd.hpp>

#include <optional>
#include <string_view>
#include <vector>

#include "spate/base/trace.h"
#include "spate/io/input/source.h"

namespace spate::input {

// Some bytes, by their hash.
struct Excerpt {
  static Excerpt of(std::string_view text);
  bool begins(std::string_view text) const { return of(text.substr(0, bytes)) == *this; }

  int64_t bytes = 0;
  uint64_t hash = 0;

  friend bool operator==(const Excerpt&, const Excerpt&) = default;
};

// How far a text has been read, and enough of it to tell that another is the same one.
struct Bookmark {
  static constexpr int64_t kHeadBytes = 1024;
  static constexpr int64_t kTailBytes = 256;

  TextPlace place;
  Excerpt head;       // its first bytes
  Excerpt tail;       // those before the place
  int64_t rows = 0;   // before the place
  uint64_t mark = 0;  // of those. See contents.h
};

void to_json(nlohmann::json& json, const Excerpt& excerpt);
void from_json(const nlohmann::json& json, Excerpt& excerpt);
void to_json(nlohmann::json& json, const Bookmark& bookmark);
void from_json(const nlohmann::json& json, Bookmark& bookmark);

// From the start of a text, which is UTF-8 and not compressed. Nothing until that has a row. Unless
// it is `final`, a line that has no end yet does not count.
std::optional<TextLayout> layout_of(File file, std::string_view head, Reading reading, bool final);

// Appends chunks of the records in `text`, which starts at the bookmark, and moves that past them.
// Returns how many bytes they took. Unless it is `final`, an unfinished record is left.
size_t cut_chunks(const TextLayout& layout, std::string_view text, bool final, Bookmark& bookmark,
                  std::vector<Chunk>& chunks);

// Throws if what cut_chunks() has left can be no row.
void require_short_rest(std::string_view rest, const std::string& name, const Bookmark& bookmark);

// A quote that is never closed would hold up every row after it. So lines that have waited a while
// for it are cut as they are.
class OpenQuoteTimer {
 public:
  // `rest` is what cut_chunks() has left at the bookmark, and there is no more for now. The
  // lines that are cut are taken out of it.
  void cut_if_overdue(const TextLayout& layout, std::string& rest, Bookmark& bookmark,
                      std::vector<Chunk>& chunks);

 private:
  int64_t offset_ = -1;
  Clock::time_point since_;
};

}  // namespace spate::input
