#include "spate/io/input/live/growing_text.h"

#include <nlohmann/json.hpp>
#include <xxhash.h>

#include "spate/base/error.h"
#include "spate/io/input/files/compression.h"
#include "spate/io/input/limits.h"

namespace spate::input {
namespace {

// As far as its last line end.
std::string_view whole_lines(std::string_view text) {
  return text.substr(0, text.find_last_of("\r\n") + 1);
}

}  // namespace

Excerpt Excerpt::of(std::string_view text) {
  return {std::ssize(text), XXH3_64bits(text.data(), text.size())};
}

// Models store these, and may have one for each of many files.
void to_json(nlohmann::json& json, const Excerpt& excerpt) { json = {excerpt.bytes, excerpt.hash}; }
void from_json(const nlohmann::json& json, Excerpt& excerpt) { excerpt = {json.at(0), json.at(1)}; }

void to_json(nlohmann::json& json, const Bookmark& bookmark) {
  json = {bookmark.place.offset, bookmark.place.line, bookmark.head,
          bookmark.tail,         bookmark.rows,       bookmark.mark};
}

void from_json(const nlohmann::json& json, Bookmark& bookmark) {
  bookmark = {{json.at(0), json.at(1)}, json.at(2), json.at(3), json.at(4), json.at(5)};
}

std::optional<TextLayout> layout_of(File file, std::string_view head, Reading reading, bool final) {
  if (!final) head = whole_lines(head);
  file.in_memory = std::make_shared<const std::string>(head);
  if (has_codec_extension(file.path)) file.path = std::filesystem::path(file.path).stem();
  reading.options.encoding.clear();
  const std::unique_ptr<Source> source = open_source(file, reading);
  if (!source) return std::nullopt;
  std::optional<TextLayout> layout = source->text_layout();
  if (!layout)
    throw InputError("{} is not text. Save it as files, and follow their folder", file.name);
  const bool has_row =
      Scanner(head.substr(layout->first_row.offset), layout->dialect).next().has_value();
  return has_row ? layout : std::nullopt;
}

size_t cut_chunks(const TextLayout& layout, std::string_view text, bool final, Bookmark& bookmark,
                  std::vector<Chunk>& chunks) {
  Scanner scanner(text, layout.dialect, final);
  for (int64_t rows = 1; rows > 0;) {
    const size_t start = scanner.position();
    const int64_t line = bookmark.place.line + scanner.lines();
    for (rows = 0; rows < kChunkRows && scanner.position() - start < kChunkBytes; ++rows) {
      const std::optional<std::string_view> record = scanner.next();
      if (!record) break;
      bookmark.mark += hash_record(*record);
    }
    bookmark.rows += rows;
    if (rows == 0) break;
    const auto own = std::make_shared<const TextChunk>(
        std::string(text.substr(start, scanner.position() - start)), line, rows);
    chunks.push_back({.rows = rows,
                      .bytes = std::ssize(own->text),
                      .parse = std::bind_front(layout.parser, own)});
  }
  const std::string_view used = text.substr(0, scanner.position());
  if (used.empty()) return 0;
  bookmark.place = {bookmark.place.offset + std::ssize(used),
                    bookmark.place.line + scanner.lines()};
  bookmark.tail =
      Excerpt::of(used.substr(std::max<int64_t>(std::ssize(used) - Bookmark::kTailBytes, 0)));
  return used.size();
}

void require_short_rest(std::string_view rest, const std::string& name, const Bookmark& bookmark) {
  if (rest.size() > kMaxRowBytes + 1) refuse_long_row(name, bookmark.place.line);
}

void OpenQuoteTimer::cut_if_overdue(const TextLayout& layout, std::string& rest, Bookmark& bookmark,
                                    std::vector<Chunk>& chunks) {
  constexpr double kSeconds = 2;
  if (!rest.contains('\n')) return;
  if (std::exchange(offset_, bookmark.place.offset) != bookmark.place.offset) since_ = Clock::now();
  if (seconds_since(since_) > kSeconds)
    rest.erase(0, cut_chunks(layout, whole_lines(rest), /*final=*/true, bookmark, chunks));
}

}  // namespace spate::input
