#include "python/native/fork.h"

#include <pthread.h>

#include <atomic>
#include <chrono>
#include <thread>

namespace spate::python {
namespace {

std::atomic<int> forks_since_import = 0;  // that led to this process
std::atomic<int> calls_under_way = 0;

void wait_for_calls() {
  while (calls_under_way > 0) std::this_thread::sleep_for(std::chrono::microseconds(100));
}

void begin_as_child() {
  ++forks_since_import;
  calls_under_way = 0;
}

}  // namespace

void watch_forks() { pthread_atfork(wait_for_calls, nullptr, begin_as_child); }

Birthplace::Birthplace() : forks_(forks_since_import) {}
bool Birthplace::is_here() const { return forks_ == forks_since_import; }

BetweenForks::Enter::Enter() { ++calls_under_way; }
BetweenForks::Leave::~Leave() { --calls_under_way; }

}  // namespace spate::python
