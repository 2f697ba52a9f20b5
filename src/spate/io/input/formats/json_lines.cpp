// JSON Lines: an object on each line. Arrow parses them, and leaves each number as its text, so a
// long ID never passes through a float.

#include <arrow/array.h>
#include <arrow/buffer.h>
#include <arrow/json/parser.h>

#include <algorithm>
#include <map>

#include "spate/base/error.h"
#include "spate/io/arrow_memory.h"
#include "spate/io/input/arrow/cells.h"
#include "spate/io/input/arrow/columns.h"
#include "spate/io/input/arrow/decoding.h"
#include "spate/io/input/formats/text_source.h"
#include "spate/io/input/limits.h"

namespace spate::input {
namespace {

// Arrow recurses into each level.
bool nests_too_deeply(std::string_view line) {
  const auto opens = [](char c) { return c == '{' || c == '['; };
  if (std::ranges::count_if(line, opens) <= kMaxNesting) return false;
  int depth = 0;
  bool in_string = false;
  for (size_t at = 0; at < line.size() && depth <= kMaxNesting; ++at) {
    const char c = line[at];
    if (c == '\\') ++at;
    if (c == '"') in_string = !in_string;
    if (!in_string) depth += opens(c) ? 1 : c == '}' || c == ']' ? -1 : 0;
  }
  return depth > kMaxNesting;
}

// Parses lines until one fails.
struct JsonRun {
  explicit JsonRun(std::span<const std::string_view> lines) {
    std::unique_ptr<arrow::json::BlockParser> parser;
    status = arrow::json::BlockParser::Make(decoding_pool(), {}, &parser);
    while (status.ok() && rows < std::ssize(lines)) {
      status = parse(*parser, lines[rows]);
      if (status.ok()) ++rows;
    }
    if (status.ok()) status = parser->Finish(&objects);
  }

  arrow::Status status;
  int64_t rows = 0;
  std::shared_ptr<arrow::Array> objects;  // only if all did

 private:
  arrow::Status parse(arrow::json::BlockParser& parser, std::string_view line) const {
    if (!trim(line).starts_with('{')) return arrow::Status::Invalid("it does not start with {");
    if (nests_too_deeply(line))
      return arrow::Status::Invalid("it nests deeper than the limit of ", kMaxNesting);
    ARROW_RETURN_NOT_OK(parser.Parse(std::make_shared<arrow::Buffer>(line)));
    return parser.num_rows() == rows + 1 ? arrow::Status::OK()
                                         : arrow::Status::Invalid("it has several");
  }
};

// To Arrow a field has one type, but a log may write 42 and then "guest". So a chunk is parsed in
// pieces, each of rows that agree.
class JsonRecords final : public TextRecords {
 public:
  JsonRecords(std::shared_ptr<const TextChunk> text, const std::string& file_name)
      : TextRecords(std::move(text), {}),
        columns_(std::make_shared<Header>(file_name, "jsonl", Header::Style::kSparse)) {
    header = columns_;
    std::vector<std::string_view> lines;
    for (Scanner scanner(chunk().text, {}); const auto line = scanner.next(); ++rows)
      lines.push_back(check_encoding(rows, *line) ? *line : "{}");

    const DecodingBudget budget(/*encoded_bytes=*/0);
    int64_t most = rows;
    for (std::span<const std::string_view> rest = lines; !rest.empty();) {
      const int64_t row = rows - std::ssize(rest);
      JsonRun run(rest.first(std::min(most, std::ssize(rest))));
      if (!run.status.ok() && run.rows > 0) run = JsonRun(rest.first(run.rows));
      if (budget.exceeded()) refuse_size(row + std::max<int64_t>(run.rows - 1, 0), budget);
      throw_if_out_of_memory(run.status);
      std::vector<ArrowColumn> columns;
      if (run.objects) columns = flatten_columns(run.objects->type()->fields());
      const bool must_split = run.rows > 1 && has_names_alike(columns);
      most = must_split ? run.rows / 2 : std::min(2 * most, rows);
      if (must_split) continue;
      if (!run.objects) faults.add(row, [&] { return fault_of(run.status); });
      add_piece(run.objects, std::move(columns));
      rest = rest.subspan(pieces_.back().rows);
    }
  }

  void read(size_t column, Cells& cells) const override {
    require_readable(column);
    cells.clear();
    for (const Piece& piece : pieces_) {
      const auto found = piece.columns.find(column);
      if (found == piece.columns.end()) {
        append_empty_cells(piece.rows, cells);
        continue;
      }
      // Made anew, since an array fills caches as it is read.
      const auto array = arrow::MakeArray(piece.objects->child_data[found->second.field]);
      append_cells(*array, found->second.path, /*literal=*/false, cells);
    }
  }

  std::string unreadable(size_t column) const override {
    for (const Piece& piece : pieces_) {
      const auto found = piece.columns.find(column);
      if (found != piece.columns.end() && !found->second.unreadable.empty())
        return found->second.unreadable;
    }
    return {};
  }

 private:
  struct Piece {
    int64_t rows = 1;
    std::shared_ptr<arrow::ArrayData> objects;  // null for a bad row
    std::map<size_t, ArrowColumn> columns;      // by their places in the header
  };

  static std::string fault_of(const arrow::Status& status) {
    std::string_view cause = status.message();
    cause = cause.substr(0, cause.rfind(" in row "));  // of the piece
    return fmt::format(
        "the line is not one JSON object whose lists are each of one type ({}). Correct it",
        trim(cause));
  }

  [[noreturn]] void refuse_size(int64_t row, const DecodingBudget& budget) const {
    throw InputError(
        "{}: parsing the rows up to here takes more than the limit of {}. If their objects have "
        "IDs for keys, write those as lists",
        where(row), format_bytes(budget.limit()));
  }

  // Names that differ only in case are one column, unless a row has both. So rows that spell a name
  // differently go in different pieces.
  bool has_names_alike(std::span<const ArrowColumn> columns) const {
    std::map<std::string, std::string> first_spellings;
    for (const ArrowColumn& column : columns) {
      const std::string& first =
          first_spellings.try_emplace(fold(column.name), column.name).first->second;
      if (first != column.name && columns_->find(first) == columns_->find(column.name)) return true;
    }
    return false;
  }

  void add_piece(const std::shared_ptr<arrow::Array>& objects, std::vector<ArrowColumn> columns) {
    Piece& piece = pieces_.emplace_back();
    if (!objects) return;
    piece = {objects->length(), objects->data()};
    for (ArrowColumn& column : columns) {
      if (column.is_null) continue;  // other rows may show it to be a struct
      std::optional<size_t> place = columns_->find(column.name);
      if (!place || piece.columns.contains(*place)) {
        place = columns_->names().size();
        columns_->add(column.name, column.hint);
      }
      if (column.may_be_map) column.unreadable.clear();
      piece.columns.emplace(*place, std::move(column));
    }
  }

  std::shared_ptr<Header> columns_;
  std::vector<Piece> pieces_;
};

// The first line may be damaged, and a table may have JSON in its first column.
bool recognises_json_lines(const Preview& preview) {
  constexpr int kLines = 16;
  int lines = 0;
  int objects = 0;
  Scanner scanner(preview.head, {});
  for (; lines < kLines; ++lines) {
    const std::string_view line = trim(scanner.next().value_or(""));
    if (line.empty()) break;
    if (lines == 0 && !line.contains('{') && !line.contains('}')) return false;
    objects += line.starts_with('{') && line.ends_with('}') && line.contains("\":") ? 1 : 0;
  }
  return 2 * objects >= lines;
}

std::unique_ptr<Source> open_json_lines(Preview& preview) {
  require_text(preview);
  TextParser parser = [name = preview.file.name](std::shared_ptr<const TextChunk> text) {
    return std::make_unique<JsonRecords>(std::move(text), name);
  };
  require_trained_column(preview, parser);
  return open_text(preview, {}, {}, std::move(parser));
}

}  // namespace

extern const Format kJsonLines = {"jsonl", recognises_json_lines, open_json_lines};

}  // namespace spate::input
