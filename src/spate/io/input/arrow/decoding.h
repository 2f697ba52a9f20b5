// Runs Arrow's decoders on bytes that may be damaged, or stand for far more than they take.
// A few bytes can stand for gigabytes, and only the allocator sees that in time.

#pragma once

#include <arrow/type_fwd.h>

#include <cstdint>
#include <string_view>

namespace spate::input {

// The most bytes that a batch of rows may stand for, in a file of this size.
int64_t decoding_limit(int64_t encoded_bytes);
[[noreturn]] void throw_over_decoding_limit(std::string_view file_name, int64_t limit);

// The pool for decoders. It refuses to take a thread past its DecodingBudget, if it has one.
arrow::MemoryPool* decoding_pool();

// Bounds what this thread takes from decoding_pool() and does not give back, while it lives. The
// pool cannot hold the bound itself, since what it gives outlives the decoder.
class DecodingBudget {
 public:
  explicit DecodingBudget(int64_t encoded_bytes);
  DecodingBudget(const DecodingBudget&) = delete;
  DecodingBudget& operator=(const DecodingBudget&) = delete;
  ~DecodingBudget();

  // Returns whether there is room. A negative amount is given back.
  bool take(int64_t bytes);
  bool exceeded() const { return exceeded_; }
  int64_t limit() const { return limit_; }

 private:
  int64_t limit_;
  int64_t taken_ = 0;
  bool exceeded_ = false;
  DecodingBudget* outer_;
};

}  // namespace spate::input
