// Lets a run on a pipe resume. A pipe can be neither sought in nor fingerprinted beforehand, so the
// rows that were trained on are read again, skipped, and checked to be the same.

#pragma once

#include <cstdint>
#include <memory>

#include "spate/data/reader.h"

namespace spate {

class ResumablePipe final : public Reader {
 public:
  // `expected` is the checksum of the batch before the position that it will be started at, or 0.
  ResumablePipe(std::unique_ptr<Reader> pipe, uint64_t expected)
      : pipe_(std::move(pipe)), expected_(expected) {}

  // Throws InputError if the rows before `from` are not the expected ones.
  void start(Position from) override;
  std::optional<Batch> next() override;

 private:
  std::unique_ptr<Reader> pipe_;
  uint64_t expected_;
  uint64_t hash_ = 0;
};

}  // namespace spate
