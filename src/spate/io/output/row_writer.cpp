#include "spate/io/output/row_writer.h"

#include <arrow/io/compressed.h>
#include <arrow/io/file.h>
#include <arrow/io/interfaces.h>
#include <arrow/record_batch.h>
#include <arrow/result.h>
#include <arrow/util/compression.h>
#include <fcntl.h>
#include <parquet/arrow/writer.h>
#include <poll.h>
#include <unistd.h>

#include <algorithm>
#include <cerrno>
#include <climits>
#include <filesystem>
#include <memory>
#include <stop_token>
#include <string>
#include <string_view>
#include <thread>
#include <utility>

#include "spate/base/error.h"
#include "spate/base/escape.h"
#include "spate/io/arrow_memory.h"
#include "spate/io/model/draft.h"
#include "spate/io/output/csv_text.h"

namespace spate {
namespace {

// Writes to what may keep a writer waiting for good: standard output, a named pipe or a device.
//
// It waits in short polls, never in open() or write(), and fails once a stop is requested.
class PipeStream final : public arrow::io::OutputStream {
 public:
  // A named pipe is open once it has a reader.
  static arrow::Result<std::shared_ptr<PipeStream>> open(const std::string& path,
                                                         const std::stop_token& stop);

  // Owns the descriptor.
  PipeStream(int descriptor, std::stop_token stop)
      : descriptor_(descriptor), stop_(std::move(stop)) {}
  ~PipeStream() override;

  arrow::Status Write(const void* data, int64_t bytes) override;
  arrow::Result<int64_t> Tell() const override { return written_; }
  arrow::Status Close() override;
  bool closed() const override { return descriptor_ < 0; }
  bool is_terminal() const;

 private:
  int descriptor_;
  std::stop_token stop_;
  int64_t written_ = 0;
};

constexpr int kPollMilliseconds = 50;

arrow::Status last_error() {
  return arrow::Status::IOError(std::generic_category().message(errno));
}

arrow::Result<std::shared_ptr<PipeStream>> PipeStream::open(const std::string& path,
                                                            const std::stop_token& stop) {
  const bool is_pipe = std::filesystem::is_fifo(path);
  while (!stop.stop_requested()) {
    const int descriptor = ::open(path.c_str(), O_WRONLY | O_NONBLOCK | O_CLOEXEC);
    if (descriptor >= 0) return std::make_shared<PipeStream>(descriptor, stop);
    if (!is_pipe || errno != ENXIO) return last_error();
    std::this_thread::sleep_for(std::chrono::milliseconds(kPollMilliseconds));
  }
  return arrow::Status::Cancelled("stopped");
}

PipeStream::~PipeStream() { std::ignore = Close(); }

// Standard output is shared with other processes, so it is not Spate's to make non-blocking. But a
// pipe that polls as ready takes PIPE_BUF bytes without a wait.
arrow::Status PipeStream::Write(const void* data, int64_t bytes) {
  if (closed()) return arrow::Status::IOError("it is closed");
  for (std::string_view rest(static_cast<const char*>(data), bytes); !rest.empty();) {
    if (stop_.stop_requested()) return arrow::Status::Cancelled("stopped");
    pollfd ready{.fd = descriptor_, .events = POLLOUT};
    if (poll(&ready, 1, kPollMilliseconds) <= 0) continue;
    const ssize_t count =
        ::write(descriptor_, rest.data(), std::min<size_t>(rest.size(), PIPE_BUF));
    if (count < 0 && errno != EINTR && errno != EAGAIN) return last_error();
    if (count > 0) rest.remove_prefix(count);
  }
  written_ += bytes;
  return arrow::Status::OK();
}

bool PipeStream::is_terminal() const { return isatty(descriptor_) != 0; }

arrow::Status PipeStream::Close() {
  if (!closed() && ::close(std::exchange(descriptor_, -1)) != 0) return last_error();
  return arrow::Status::OK();
}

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
