#include "spate/io/input/arrow/decoding.h"

#include <arrow/memory_pool.h>

#include <utility>

#include "spate/base/error.h"
#include "spate/base/text.h"
#include "spate/io/input/limits.h"

namespace spate::input {
namespace {

thread_local DecodingBudget* current_budget = nullptr;

class BudgetedPool final : public arrow::ProxyMemoryPool {
 public:
  BudgetedPool() : ProxyMemoryPool(arrow::system_memory_pool()) {}

  arrow::Status Allocate(int64_t size, int64_t alignment, uint8_t** out) override {
    ARROW_RETURN_NOT_OK(take(size));
    return ProxyMemoryPool::Allocate(size, alignment, out);
  }

  // For a moment both buffers exist.
  arrow::Status Reallocate(int64_t old_size, int64_t new_size, int64_t alignment,
                           uint8_t** buffer) override {
    ARROW_RETURN_NOT_OK(take(new_size));
    std::ignore = take(-old_size);
    return ProxyMemoryPool::Reallocate(old_size, new_size, alignment, buffer);
  }

  void Free(uint8_t* buffer, int64_t size, int64_t alignment) override {
    std::ignore = take(-size);
    ProxyMemoryPool::Free(buffer, size, alignment);
  }

 private:
  static arrow::Status take(int64_t bytes) {
    return current_budget == nullptr || current_budget->take(bytes)
               ? arrow::Status::OK()
               : arrow::Status::CapacityError("over the limit");
  }
};

}  // namespace

int64_t decoding_limit(int64_t encoded_bytes) {
  return kMaxDecodedBytes + kMaxExpansion * encoded_bytes;
}

void throw_over_decoding_limit(std::string_view file_name, int64_t limit) {
  throw InputError(
      "{}: decoding a batch of its rows takes more than the limit of {}. If it is not damaged, "
      "leave out its largest columns with --ignore, or write it in smaller batches",
      file_name, format_bytes(limit));
}

arrow::MemoryPool* decoding_pool() {
  static auto* const pool = new BudgetedPool();  // a buffer may be freed after static destructors
  return pool;
}

DecodingBudget::DecodingBudget(int64_t encoded_bytes)
    : limit_(decoding_limit(encoded_bytes)), outer_(std::exchange(current_budget, this)) {}

DecodingBudget::~DecodingBudget() { current_budget = outer_; }

bool DecodingBudget::take(int64_t bytes) {
  const bool fits = bytes <= limit_ - taken_;
  taken_ += fits ? bytes : 0;
  exceeded_ = exceeded_ || !fits;
  return fits;
}

}  // namespace spate::input
