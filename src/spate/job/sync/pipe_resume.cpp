#include "spate/job/sync/pipe_resume.h"

#include <xxhash.h>

#include "spate/base/error.h"

namespace spate {

void ResumablePipe::start(Position from) {
  pipe_->start({});
  for (Position at; at < from;) {
    const std::optional<Batch> skipped = next();
    if (!skipped) break;
    at = skipped->next;
  }
  if (hash_ != expected_) {
    throw InputError(
        "cannot resume: the input does not begin with the rows that the checkpoint was trained on. "
        "Send the same rows again, or leave out --resume to start afresh.");
  }
}

std::optional<Batch> ResumablePipe::next() {
  std::optional<Batch> batch = pipe_->next();
  if (!batch) return batch;
  const auto add = [&](const Tensor& part) {
    hash_ = XXH3_64bits_withSeed(part.bytes().data(), part.bytes().size(), hash_);
  };
  add(batch->keys.keys);
  for (const Tensor* input : batch->inputs.tensors()) add(*input);
  batch->checksum = hash_;
  return batch;
}

}  // namespace spate
