// Writes to what may keep a writer waiting for good: standard output, a named pipe or a device.

#pragma once

#include <arrow/io/interfaces.h>

#include <memory>
#include <stop_token>
#include <string>

namespace spate {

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

}  // namespace spate
