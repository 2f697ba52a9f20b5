// Makes `new` fail on the calling thread, as it does when the process is out of memory. The linker
// redirects the calls, so the sanitizers still see every allocation.

#pragma once

#include <cstdint>

namespace spate {

class FailingNew {
 public:
  // After that many more have succeeded, all fail until this goes.
  explicit FailingNew(int64_t successes);
  FailingNew(const FailingNew&) = delete;
  FailingNew& operator=(const FailingNew&) = delete;
  ~FailingNew();
};

}  // namespace spate
