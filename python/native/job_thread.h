// Runs a job on a thread of its own, so that the thread that called stays Python's.
//
// That thread waits without the GIL. It wakes to run Python's signal handlers, and to run whatever
// the job needs done in Python. So no thread of Spate's ever takes the GIL, and a callback runs
// where its author expects: in a notebook's cell, with its context, and able to draw.

#pragma once

#include <condition_variable>
#include <exception>
#include <mutex>
#include <stop_token>

#include "spate/base/function_ref.h"

namespace spate::python {

// It runs one job.
class JobThread {
 public:
  explicit JobThread(std::stop_source stop = {}) : stop_(std::move(stop)) {}

  // Stop is requested once Python raises, as it does at Ctrl-C.
  std::stop_token stop_token() const { return stop_.get_token(); }

  // Call it with the GIL. Once the job has ended, it throws what Python first raised, or else what
  // the job threw.
  void run(FunctionRef<void()> job);

  // From any thread of the job: has the calling thread run this with the GIL, and waits for that.
  void in_python(FunctionRef<void()> task);

 private:
  bool serve();
  void attempt(FunctionRef<void()> task);

  std::stop_source stop_;
  std::exception_ptr raised_;

  std::mutex turn_;   // held through each task
  std::mutex mutex_;  // guards the rest
  std::condition_variable changed_;
  FunctionRef<void()>* task_ = nullptr;
  bool ended_ = false;
};

}  // namespace spate::python
