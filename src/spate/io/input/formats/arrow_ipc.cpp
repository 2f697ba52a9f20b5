// Arrow's own format. Each batch of a file, which is also called Feather, is a group. A stream has
// no index, so it is one group, and may come from a pipe.

#include <arrow/buffer.h>
#include <arrow/io/interfaces.h>
#include <arrow/ipc/reader.h>
#include <arrow/record_batch.h>
#include <arrow/util/iterator.h>
#include <fmt/format.h>

#include "spate/base/units.h"
#include "spate/io/input/arrow/columnar.h"
#include "spate/io/input/arrow/decoding.h"

namespace spate::input {

extern const Format kArrow;

namespace {

constexpr std::string_view kFileMagic("ARROW1\0\0", 8);
constexpr std::string_view kStreamMagic = "\xFF\xFF\xFF\xFF";

arrow::ipc::IpcReadOptions ipc_options(const std::vector<int>& fields = {}) {
  return {.memory_pool = decoding_pool(), .included_fields = fields, .use_threads = false};
}

class IpcFileDecoder final : public Decoder {
 public:
  explicit IpcFileDecoder(File file) : file_(std::move(file)) {}

  arrow::Result<Index> open() override {
    ARROW_ASSIGN_OR_RAISE(const auto reader, open_reader({}));
    Index index = {reader->schema(),
                   fmt::format("{} {}", file_.size, reader->schema()->ToString())};
    index.groups.resize(reader->num_record_batches());
    return index;
  }

  Batches read(int group, const std::vector<int>& fields) override {
    ARROW_ASSIGN_OR_RAISE(const auto reader, open_reader(fields));
    ARROW_ASSIGN_OR_RAISE(const auto batch, validated(reader->ReadRecordBatch(group)));
    return arrow::RecordBatchReader::Make({batch});
  }

 private:
  arrow::Result<std::shared_ptr<arrow::ipc::RecordBatchFileReader>> open_reader(
      const std::vector<int>& fields) const {
    return arrow::ipc::RecordBatchFileReader::Open(file_.open_seekable(), ipc_options(fields));
  }

  File file_;
};

class CutterStream final : public arrow::io::InputStream {
 public:
  explicit CutterStream(Cutter cutter) : cutter_(std::move(cutter)) {}

  arrow::Result<int64_t> Read(int64_t bytes, void* out) override {
    int64_t count = 0;
    while (count < bytes) {
      const std::string_view some = cutter_.take(std::min<size_t>(bytes - count, kMiB));
      if (some.empty()) break;
      count += static_cast<int64_t>(some.copy(static_cast<char*>(out) + count, some.size()));
    }
    return count;
  }
  arrow::Result<std::shared_ptr<arrow::Buffer>> Read(int64_t bytes) override {
    ARROW_ASSIGN_OR_RAISE(auto buffer, arrow::AllocateResizableBuffer(bytes, decoding_pool()));
    ARROW_ASSIGN_OR_RAISE(const int64_t count, Read(bytes, buffer->mutable_data()));
    ARROW_RETURN_NOT_OK(buffer->Resize(count, /*shrink_to_fit=*/false));
    return buffer;
  }
  arrow::Result<int64_t> Tell() const override { return arrow::Status::NotImplemented("Tell"); }
  arrow::Status Close() override { return arrow::Status::OK(); }
  bool closed() const override { return false; }

 private:
  Cutter cutter_;
};

class IpcStreamDecoder final : public Decoder {
 public:
  explicit IpcStreamDecoder(Preview& preview) : file_(preview.file), stop_(preview.reading.stop) {
    if (file_.is_pipe()) pipe_ = std::move(preview.cutter);
  }

  arrow::Result<Index> open() override {
    ARROW_ASSIGN_OR_RAISE(const auto reader, open_reader());
    if (file_.is_pipe()) piped_ = reader;
    return Index{reader->schema(),
                 fmt::format("{} {}", file_.size, reader->schema()->ToString()),
                 {std::nullopt}};
  }

  Batches read(int /*group*/, const std::vector<int>& fields) override {
    ARROW_ASSIGN_OR_RAISE(const auto reader, piped_ ? piped_ : open_reader());
    return arrow::RecordBatchReader::MakeFromIterator(
        arrow::MakeFunctionIterator([reader, fields]() -> BatchResult {
          ARROW_ASSIGN_OR_RAISE(const auto batch, reader->Next());
          return batch ? validated(batch->SelectColumns(fields)) : batch;
        }),
        reader->schema());
  }

 private:
  Batches open_reader() {
    Cutter cutter = pipe_ ? std::move(*pipe_) : Cutter(file_.name, file_.open("", stop_));
    return arrow::ipc::RecordBatchStreamReader::Open(
        std::make_shared<CutterStream>(std::move(cutter)), ipc_options());
  }

  File file_;
  std::stop_token stop_;
  std::optional<Cutter> pipe_;  // it cannot be opened again
  std::shared_ptr<arrow::RecordBatchReader> piped_;
};

bool recognises_arrow(const Preview& preview) {
  return preview.head.starts_with(kFileMagic) || preview.head.starts_with(kStreamMagic);
}

std::unique_ptr<Source> open_arrow(Preview& preview) {
  if (!preview.head.starts_with(kFileMagic))
    return open_columnar(preview, kArrow, std::make_unique<IpcStreamDecoder>(preview));
  require_seekable(preview, kArrow);
  return open_columnar(preview, kArrow, std::make_unique<IpcFileDecoder>(preview.file));
}

}  // namespace

const Format kArrow = {"arrow", recognises_arrow, open_arrow, "Arrow IPC"};

}  // namespace spate::input
