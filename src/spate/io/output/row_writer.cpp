#include "spate/io/output/row_writer.h"

#include <arrow/io/compressed.h>
#include <arrow/io/file.h>
#include <arrow/record_batch.h>
#include <arrow/util/compression.h>
#include <fcntl.h>
#include <parquet/arrow/writer.h>
#include <unistd.h>

#include <algorithm>
#include <filesystem>

#include "spate/base/error.h"
#include "spate/base/escape.h"
#include "spate/io/arrow_memory.h"
#include "spate/io/model/draft.h"
#include "spate/io/output/csv_text.h"
#include "spate/io/output/pipe_stream.h"

namespace spate {
namespace {

namespace fs = std::filesystem;

constexpr int64_t kRowsPerGroup = 128 * 1024;

struct OutputFormat {
  bool known = false;
  std::optional<char> delimiter;  // none for Parquet
  std::optional<arrow::Compression::type> compression;
};

OutputFormat format_named_by(const std::string& path) {
  std::string lower = fs::path(path).filename();
  std::ranges::transform(lower, lower.begin(), [](unsigned char c) { return std::tolower(c); });
  const fs::path name = lower;
  fs::path type = name.extension();
  if (type == ".parquet" || type == ".pq") return {.known = true};

  OutputFormat format;
  if (type == ".gz" || type == ".zst") {
    format.compression = type == ".gz" ? arrow::Compression::GZIP : arrow::Compression::ZSTD;
    type = name.stem().extension();
  }
  format.known = type.empty() || type == ".csv" || type == ".tsv" || type == ".txt";
  format.delimiter = type == ".tsv" ? '\t' : ',';
  return format;
}

}  // namespace

struct RowWriter::State {
  std::string name;  // for messages
  std::stop_token stop;
  Notify notify;
  fs::path target;
  std::optional<Folder> folder;
  std::optional<Draft> draft;  // empty when writing straight to a pipe or a device

  std::unique_ptr<arrow::util::Codec> codec;
  std::shared_ptr<arrow::io::OutputStream> stream;
  bool to_terminal = false;
  std::optional<CsvText> csv;
  std::unique_ptr<parquet::arrow::FileWriter> parquet;

  void check(const arrow::Status& status) const {
    if (status.ok()) return;
    throw_if_stopped(stop);
    throw_if_out_of_memory(status);
    throw IoError("cannot write {}: {}", name, status.ToString());
  }
  template <class T>
  T check(arrow::Result<T> result) const {
    check(result.status());
    return std::move(result).ValueUnsafe();
  }

  void open(const std::string& path, const OutputFormat& format) {
    name = is_standard_output(path) ? "standard output" : path;
    std::error_code absent;
    const fs::file_status found = fs::status(path, absent);
    if (is_standard_output(path)) {
      open_pipe(std::make_shared<PipeStream>(dup(STDOUT_FILENO), stop));
    } else if (fs::is_directory(found)) {
      throw InputError("{} is a folder. Give --out the name of a file.", path);
    } else if (fs::is_other(found)) {
      open_pipe(check(PipeStream::open(path, stop)));
    } else if (format.known) {
      open_draft();
    } else {
      throw InputError(
          "{} names a format that Spate does not write. End --out in .parquet, .csv or .tsv; the "
          "last two may go on with .gz or .zst.",
          path);
    }
  }

  void open_pipe(std::shared_ptr<PipeStream> pipe) {
    to_terminal = pipe->is_terminal();
    stream = std::move(pipe);
  }

  void open_draft() {
    std::error_code error;
    // With links followed, so that one keeps pointing at the file.
    target = fs::weakly_canonical(fs::absolute(name), error);
    if (error) throw InputError("cannot write {}: {}. Choose another path.", name, error.message());
    require_writable_file(target, name);
    folder.emplace(target.parent_path()).set_permissions(Permissions::of(target));
    draft.emplace(*folder, fmt::format(".{}.{}.partial", target.filename().string(), getpid()));
    // Arrow closes the descriptor that it is given.
    stream = check(
        arrow::io::FileOutputStream::Open(fcntl(draft->file().descriptor(), F_DUPFD_CLOEXEC, 0)));
  }

  void compress(arrow::Compression::type type) {
    codec = check(arrow::util::Codec::Create(type));
    stream = check(arrow::io::CompressedOutputStream::Make(codec.get(), stream));
  }

  // Files and pipes get kept columns exactly.
  void write_text(std::string_view lines) const {
    check(to_terminal ? stream->Write(escape_controls(lines, "\t\n")) : stream->Write(lines));
  }

  void write_parquet(const arrow::RecordBatch& rows) {
    if (!parquet) {
      parquet::WriterProperties::Builder properties;
      properties.compression(arrow::Compression::SNAPPY)->max_row_group_length(kRowsPerGroup);
      parquet = check(parquet::arrow::FileWriter::Open(*rows.schema(), arrow::default_memory_pool(),
                                                       stream, properties.build()));
    }
    check(parquet->WriteRecordBatch(rows));
  }
};

RowWriter::RowWriter(const std::string& path, std::stop_token stop, Notify notify)
    : state_(std::make_unique<State>()) {
  state_->stop = std::move(stop);
  state_->notify = std::move(notify);
  const OutputFormat format = format_named_by(path);
  state_->open(path, format);
  if (format.compression) state_->compress(*format.compression);
  if (format.delimiter) state_->csv.emplace(*format.delimiter);
}

RowWriter::~RowWriter() = default;

void RowWriter::write(const arrow::RecordBatch& rows) {
  if (state_->csv) {
    state_->write_text(state_->csv->lines(rows));
  } else {
    state_->write_parquet(rows);
  }
}

void RowWriter::finish() {
  State& s = *state_;
  if (s.parquet) s.check(s.parquet->Close());
  s.check(s.stream->Close());
  if (s.draft) s.draft->commit(s.target.filename());
  if (s.csv && s.csv->formulas() > 0 && s.notify) {
    s.notify(fmt::format(
        "a ' was put before {} that a spreadsheet would run as a formula; a .parquet file keeps "
        "every value exactly",
        counted(s.csv->formulas(), "value")));
  }
}

}  // namespace spate
