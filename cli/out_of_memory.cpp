#include "cli/out_of_memory.h"

#include <unistd.h>

#include <array>
#include <atomic>
#include <cerrno>
#include <csignal>
#include <cstdlib>
#include <new>
#include <string_view>

#include "spate/base/error.h"
#include "spate/base/headroom.h"

namespace spate::cli {
namespace {

std::terminate_handler earlier_terminate = nullptr;
struct sigaction earlier_on_segv;
struct sigaction earlier_on_abort;

[[noreturn]] void exit_for_want_of_memory() {
  static std::atomic_flag said;
  // Several threads may run out at once, and the first ends them all.
  if (said.test_and_set()) {
    while (true) pause();
  }
  for (const std::string_view part : {"spate: ", kOutOfMemory, "\n"}) {
    if (write(STDERR_FILENO, part.data(), part.size()) < 0) break;
  }
  std::_Exit(1);
}

// Other threads may have freed memory since, but errno is the failing thread's own.
bool memory_just_ran_out() { return errno == ENOMEM || !has_headroom(); }

void on_terminate() {
  if (memory_just_ran_out()) exit_for_want_of_memory();
  earlier_terminate();
}

void on_crash(int signal, siginfo_t* info, void* /*context*/) {
  if (memory_just_ran_out()) exit_for_want_of_memory();
  sigaction(signal, signal == SIGSEGV ? &earlier_on_segv : &earlier_on_abort, nullptr);
  // A fault comes again by itself, and so keeps its address for a core dump or a sanitizer.
  if (info->si_code <= 0) raise(signal);
}

// Only the main thread's stack grows. When it cannot, the handler has to run on another.
void add_signal_stack() {
  static std::array<std::byte, 64 * kKiB> memory;
  stack_t stack{};
  if (sigaltstack(nullptr, &stack) != 0 || stack.ss_flags != SS_DISABLE) return;
  stack = {.ss_sp = memory.data(), .ss_size = memory.size()};
  sigaltstack(&stack, nullptr);
}

}  // namespace

bool is_out_of_memory(const std::exception& error) {
  return dynamic_cast<const std::bad_alloc*>(&error) != nullptr ||
         (dynamic_cast<const Error*>(&error) == nullptr && memory_just_ran_out());
}

void report_crashes_for_want_of_memory() {
  earlier_terminate = std::set_terminate(on_terminate);
  add_signal_stack();
  struct sigaction action = {};
  action.sa_sigaction = on_crash;
  action.sa_flags = SA_SIGINFO | SA_ONSTACK;
  sigaction(SIGSEGV, &action, &earlier_on_segv);
  sigaction(SIGABRT, &action, &earlier_on_abort);
}

}  // namespace spate::cli
