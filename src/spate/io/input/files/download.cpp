#include "spate/io/input/files/download.h"

#include <arrow/buffer.h>
#include <arrow/io/interfaces.h>
#include <arrow/util/cancel.h>
#include <arrow/util/future.h>

#include <algorithm>
#include <deque>

#include "spate/io/input/files/readable.h"

namespace spate::input {
namespace {

class SequentialDownload {
 public:
  explicit SequentialDownload(File file) : file_(std::move(file)) {}

  size_t read(std::span<char> out) {
    if (unread_.empty()) unread_ = next_range();
    const size_t bytes = unread_.copy(out.data(), out.size());
    unread_.remove_prefix(bytes);
    return bytes;
  }

 private:
  std::string_view next_range() {
    // A file is often opened only for its first lines, so the first range is asked for alone.
    constexpr size_t kMostDownloads = 8;
    const size_t wanted = requested_ == 0 ? 1 : kMostDownloads;
    if (!downloads_.empty()) downloads_.pop_front();
    while (downloads_.size() < wanted && requested_ < file_.size) {
      const int64_t bytes = std::min(kDownloadBytes, file_.size - requested_);
      downloads_.emplace_back(file_, requested_, bytes);
      requested_ += bytes;
    }
    return downloads_.empty() ? std::string_view() : downloads_.front().get();
  }

  File file_;
  int64_t requested_ = 0;
  std::deque<Download> downloads_;
  std::string_view unread_;  // of the first download
};

}  // namespace

struct Download::Request {
  File file;
  int64_t bytes = 0;
  arrow::StopSource cancel;
  arrow::Future<std::shared_ptr<arrow::Buffer>> buffer;
};

Download::Download(const File& file, int64_t offset, int64_t bytes)
    : request_(std::make_unique<Request>(file, bytes)) {
  const arrow::io::IOContext context(request_->cancel.token());
  request_->buffer = file.open_seekable()->ReadAsync(context, offset, bytes);
}

Download::~Download() { request_->cancel.RequestStop(); }

std::string_view Download::get() const {
  const File& file = request_->file;
  const arrow::Result<std::shared_ptr<arrow::Buffer>>& result = request_->buffer.result();
  if (!result.ok()) file.require_unchanged();  // S3 refuses a range past a shrunken object's end
  const std::shared_ptr<arrow::Buffer> buffer = readable(result, file.name);
  if (buffer->size() != request_->bytes) refuse_changed(file.name);
  return std::string_view(*buffer);
}

ByteReader download_in_order(File file) {
  return [download = std::make_unique<SequentialDownload>(std::move(file))](std::span<char> out) {
    return download->read(out);
  };
}

}  // namespace spate::input
