#include "tests/memory/failing_new.h"

#include <cstddef>
#include <new>
#include <optional>

namespace spate {
namespace {

thread_local std::optional<int64_t> successes_left;

}  // namespace

FailingNew::FailingNew(int64_t successes) { successes_left = successes; }
FailingNew::~FailingNew() { successes_left.reset(); }

// The linker's names for operator new(size_t).
// NOLINTBEGIN(bugprone-reserved-identifier, readability-identifier-naming)
extern "C" void* __real__Znwm(size_t bytes);
extern "C" void* __wrap__Znwm(size_t bytes) {
  if (successes_left && --*successes_left < 0) throw std::bad_alloc();
  return __real__Znwm(bytes);
}
// NOLINTEND(bugprone-reserved-identifier, readability-identifier-naming)

}  // namespace spate
