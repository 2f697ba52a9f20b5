#include "python/native/job_thread.h"

#include <pthread.h>

#include <chrono>
#include <csignal>
#include <thread>

#include "python/native/bindings.h"

namespace spate::python {
namespace {

constexpr std::chrono::milliseconds kBetweenSignalChecks{20};

// Python's handlers do not restart system calls. The threads that this one starts inherit the mask.
void leave_signals_to_python() {
  sigset_t signals;
  sigemptyset(&signals);
  for (const int signal : {SIGINT, SIGTERM, SIGHUP, SIGALRM, SIGCHLD, SIGWINCH, SIGUSR1, SIGUSR2})
    sigaddset(&signals, signal);
  pthread_sigmask(SIG_BLOCK, &signals, nullptr);
}

}  // namespace

void JobThread::run(FunctionRef<void()> job) {
  std::exception_ptr thrown;
  {
    const std::jthread thread([&] {
      leave_signals_to_python();
      try {
        job();
      } catch (...) {
        thrown = std::current_exception();
      }
      const std::scoped_lock lock(mutex_);
      ended_ = true;
      changed_.notify_all();
    });
    while (serve()) {
    }
  }
  if (raised_ || thrown) std::rethrow_exception(raised_ ? raised_ : thrown);
}

void JobThread::in_python(FunctionRef<void()> task) {
  const std::scoped_lock turn(turn_);
  std::unique_lock lock(mutex_);
  task_ = &task;
  changed_.notify_all();
  changed_.wait(lock, [&] { return task_ == nullptr; });
}

// Waits a moment, and does what is due. Returns whether the job is still running.
bool JobThread::serve() {
  FunctionRef<void()>* task = nullptr;
  bool ended = false;
  {
    const nb::gil_scoped_release unlocked;
    std::unique_lock lock(mutex_);
    changed_.wait_for(lock, kBetweenSignalChecks, [&] { return ended_ || task_ != nullptr; });
    task = task_;
    ended = ended_;
  }
  attempt([] {
    if (PyErr_CheckSignals() != 0) throw nb::python_error();
  });
  if (task != nullptr) {
    attempt(*task);
    const std::scoped_lock lock(mutex_);
    task_ = nullptr;
    changed_.notify_all();
  }
  return !ended;
}

void JobThread::attempt(FunctionRef<void()> task) {
  try {
    task();
  } catch (const std::exception&) {
    if (!raised_) raised_ = std::current_exception();
    stop_.request_stop();
  }
}

}  // namespace spate::python
