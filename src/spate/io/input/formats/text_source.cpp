#include "spate/io/input/formats/text_source.h"

#include <xxhash.h>

#include "spate/base/error.h"
#include "spate/base/random.h"
#include "spate/io/input/files/download.h"
#include "spate/io/input/formats/parallel_survey.h"
#include "spate/io/input/limits.h"
#include "spate/io/input/text/text_cursor.h"
#include "spate/io/input/text/values.h"

namespace spate::input {
namespace {

constexpr std::string_view kNotUtf8 =
    "the text is not UTF-8. Name its encoding, as in --encoding windows-1252";

// An array of objects, or an object that is spread over lines.
bool is_json_document(std::string_view head) {
  constexpr std::string_view kSpaces = " \t\r\n";
  TextCursor text{head};
  text.skip(kSpaces);
  const bool is_array = text.take("[");
  text.skip(kSpaces);
  if (!text.take("{")) return false;
  const bool is_spread = text.skip(kSpaces).contains('\n');
  return (is_array || is_spread) && text.take("\"");
}

uint64_t hash_text(std::string_view text) { return XXH3_64bits(text.data(), text.size()); }

std::vector<uint64_t> hash_records(std::string_view text, const Dialect& dialect) {
  std::vector<uint64_t> hashes;
  for (Scanner scanner(text, dialect); const auto record = scanner.next();)
    hashes.push_back(hash_record(*record));
  return hashes;
}

std::shared_ptr<const TextChunk> as_surveyed(std::string text, const Extent& extent,
                                             const File& file) {
  if (hash_text(text) != extent.checksum) refuse_changed(file.name);
  return std::make_shared<const TextChunk>(std::move(text), extent.first_line, extent.rows);
}

// What it takes to parse any chunk of a file. The chunks share it, and may outlive their source.
struct ChunkParser {
  File file;
  TextParser parser;
};

class TextSource final : public Source {
 public:
  TextSource(Preview& preview, const Dialect& dialect, Preamble preamble, TextParser parser)
      : file_(preview.file),
        encoding_(preview.reading.options.encoding),
        stop_(preview.reading.stop),
        known_(preview.reading.known),
        sketch_(preview.reading.sketch),
        dialect_(dialect),
        preamble_(preamble),
        first_row_{preview.cutter.place().offset + static_cast<int64_t>(preamble.bytes),
                   preview.cutter.place().line + preamble.lines},
        layout_(hash_of(hash_text(preview.head.substr(0, preamble.bytes)),
                        hash_text(dialect.delimiter), dialect.backslashes,
                        dialect.skip_empty_rows)),
        shared_(std::make_shared<const ChunkParser>(file_, std::move(parser))),
        seekable_(preview.cutter.seekable()) {
    if (file_.is_pipe()) pipe_ = std::move(preview.cutter);
  }

  uint64_t layout() const override { return layout_; }

  Survey survey(TaskPool& pool, SurveyRange range) override {
    if (!seekable_ || !file_.is_local()) return survey_as_stream(range);
    if (range.from.offset <= first_row_.offset) range.from = first_row_;
    std::optional<Survey> survey =
        survey_in_parallel({file_, dialect_, known_.get(), *sketch_, stop_}, range, pool);
    return survey ? *std::move(survey) : survey_as_stream(range);
  }

  Chunks read_run(std::vector<Extent> run, ColumnFilter /*wanted*/) override {
    return seekable_ ? read_one(run.front()) : read_through(std::move(run));
  }

  std::vector<Chunk> prefetch(std::span<const Extent> extents) override {
    if (!seekable_ || file_.is_local()) return {};
    const int64_t start = extents.front().offset;
    const int64_t end = extents.back().offset + extents.back().bytes;
    const auto download = std::make_shared<const Download>(file_, start, end - start);
    std::vector<Chunk> chunks;
    for (const Extent& extent : extents) {
      Chunk& chunk = chunks.emplace_back(Chunk{.rows = extent.rows});
      chunk.parse = [shared = shared_, download, start, extent] {
        const std::string_view text = download->get().substr(extent.offset - start, extent.bytes);
        return shared->parser(as_surveyed(std::string(text), extent, shared->file));
      };
    }
    return chunks;
  }

  Chunks read_all(ColumnFilter /*wanted*/) override {
    Cutter cutter = pipe_ ? std::move(*pipe_) : Cutter(file_.name, file_.open(encoding_, stop_));
    cutter.skip(preamble_);
    while (const auto cut = cutter.next(dialect_)) {
      Chunk chunk{.rows = cut->rows, .bytes = std::ssize(cut->text)};
      if (file_.size > 0)
        chunk.file_share = cutter.file_position() / static_cast<double>(file_.size);
      const auto text =
          std::make_shared<const TextChunk>(std::string(cut->text), cut->first_line, cut->rows);
      chunk.parse = [shared = shared_, text] { return shared->parser(text); };
      chunk.row_hashes = [dialect = dialect_, text] { return hash_records(text->text, dialect); };
      co_yield std::move(chunk);
    }
  }

  std::optional<TextLayout> text_layout() const override {
    return TextLayout{dialect_, first_row_, shared_->parser};
  }

 private:
  Survey survey_as_stream(SurveyRange range) {
    Survey survey;
    FileSummary& summary = survey.summary;
    XXH3_state_t hash;
    XXH3_64bits_reset(&hash);
    ByteStream stream = file_.open(encoding_, stop_);
    stream.read = [&, read = std::move(stream.read)](std::span<char> out) mutable -> size_t {
      if (summary.bytes == range.end) return 0;
      const size_t bytes = std::min<size_t>(read(out), range.end - summary.bytes);
      XXH3_64bits_update(&hash, out.data(), bytes);
      summary.bytes += static_cast<int64_t>(bytes);
      return bytes;
    };
    Cutter cutter(file_.name, std::move(stream));
    cutter.skip(preamble_);
    cutter.skip_to(range.from);

    int64_t rows = 0;
    uint64_t mark = 0;
    const auto add_row = [&](std::string_view record, TextPlace after) {
      ++rows;
      const uint64_t row_hash = hash_record(record);
      sketch_->add(row_hash);
      mark += row_hash;
      if (known_ && known_->contains(mark)) summary.known = {rows, mark, after};
    };
    while (const auto cut = cutter.next(dialect_, add_row)) {
      survey.extents.push_back({cut->rows, std::ssize(cut->text),
                                seekable_ || survey.extents.empty(), cut->offset, cut->first_line,
                                hash_text(cut->text)});
    }
    summary.mark = mark;
    summary.checksum = XXH3_64bits_digest(&hash);
    return survey;
  }

  Chunks read_one(Extent extent) {
    Chunk chunk{.rows = extent.rows};
    chunk.parse = [shared = shared_, extent] {
      const auto& [file, parser] = *shared;
      return parser(as_surveyed(file.read(extent.offset, extent.bytes), extent, file));
    };
    co_yield std::move(chunk);
  }

  Chunks read_through(std::vector<Extent> run) {
    Cutter cutter(file_.name, file_.open(encoding_, stop_));
    for (const Extent& extent : run) {
      cutter.skip_to({extent.offset, extent.first_line});
      const auto text = as_surveyed(std::string(cutter.take(extent.bytes)), extent, file_);
      Chunk chunk{.rows = extent.rows};
      chunk.parse = [shared = shared_, text] { return shared->parser(text); };
      co_yield std::move(chunk);
    }
  }

  File file_;
  std::string encoding_;
  std::stop_token stop_;
  std::shared_ptr<const MarkSet> known_;
  std::shared_ptr<RowSketch> sketch_;
  Dialect dialect_;
  Preamble preamble_;
  TextPlace first_row_;
  uint64_t layout_;
  std::shared_ptr<const ChunkParser> shared_;
  bool seekable_;
  std::optional<Cutter> pipe_;  // it cannot be opened again
};

}  // namespace

TextRecords::TextRecords(std::shared_ptr<const TextChunk> chunk, Dialect dialect)
    : chunk_(std::move(chunk)),
      dialect_(std::move(dialect)),
      is_text_(valid_utf8(chunk_->text) && !chunk_->text.contains('\0')) {}

std::string TextRecords::where(int64_t row) const {
  Scanner scanner(chunk_->text, dialect_);
  for (int64_t passed = 0; passed <= row; ++passed) scanner.next();
  return fmt::format("{}, line {}", header->file_name(),
                     chunk_->first_line + scanner.lines_before());
}

bool TextRecords::check_encoding(int64_t row, std::string_view record) {
  if (is_text_) return true;
  const bool has_zeros = record.contains('\0');
  if (!has_zeros && valid_utf8(record)) return true;
  faults.add(row, [&] {
    return std::string(has_zeros ? "the row has zero bytes, as a crash leaves in a file that was "
                                   "being written. Remove it"
                                 : kNotUtf8);
  });
  return false;
}

void require_text(const Preview& preview) {
  const std::string_view first_line = preview.head.substr(0, preview.head.find_first_of("\r\n"));
  if (first_line.contains('\0')) {
    throw InputError(
        "{} is not UTF-8 text, or any format that Spate reads. If it is text, name its encoding, "
        "as in --encoding utf-16; if not, save its rows as CSV or Parquet",
        preview.file.name);
  }
  if (is_json_document(preview.head)) {
    throw InputError(
        "{} is one JSON document, but Spate reads JSON Lines: an object on each line. Convert it, "
        "as with jq -c '.[]', or save it with orient=\"records\", lines=True",
        preview.file.name);
  }
  if (first_line.size() > kMaxRowBytes) refuse_long_row(preview.file.name, 1);
}

void require_trained_column(const Preview& preview, const TextParser& parser) {
  const Schema& trained = preview.reading.trained;
  if (trained.columns.empty()) return;
  const auto head = parser(std::make_shared<const TextChunk>(std::string(preview.head)));
  const std::vector<std::string>& names = head->header->names();
  const auto is_read = [&](const std::string& name) { return trained.has_feature(name); };
  if (head->faults.count() == head->rows || std::ranges::any_of(names, is_read)) return;
  throw InputError(
      "{} has none of the model's columns. As {} it has {}, but the model was trained on {} with "
      "{}. Check the file and --format",
      preview.file.name, head->header->format(), quote_some(names), trained.format,
      quote_some(trained.names()));
}

void require_utf8(const Preview& preview, std::string_view text, int64_t line) {
  if (!valid_utf8(text)) throw InputError("{}, line {}: {}", preview.file.name, line, kNotUtf8);
}

std::unique_ptr<Source> open_text(Preview& preview, const Dialect& dialect, Preamble preamble,
                                  TextParser parser) {
  return std::make_unique<TextSource>(preview, dialect, preamble, std::move(parser));
}

std::vector<std::string> positional_names(size_t count, const Preview& preview) {
  const Schema& trained = preview.reading.trained;
  std::vector<std::string> names;
  for (const SchemaColumn& column : trained.columns) {
    if (!column.join) names.push_back(column.name);
  }
  if (names.empty()) {
    for (size_t i = 1; i <= std::min(count, kMaxColumns + 1); ++i) {
      names.push_back(fmt::format("c{}", i));
    }
    return names;
  }
  for (const std::string& key : trained.partitions) std::erase(names, key);
  const size_t width = names.size();
  if (count < width) {
    for (const Target& target : trained.targets) std::erase(names, target.name);
  }
  if (count != names.size()) {
    throw InputError(
        "{} has {} columns without names, but the model was trained on {}. Give the same columns "
        "in the same order, with or without the label",
        preview.file.name, count, width);
  }
  return names;
}

}  // namespace spate::input
