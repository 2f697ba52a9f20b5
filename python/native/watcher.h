// Lets Python follow a job: the command line's progress, its notices, and a call after each step.

#pragma once

#include "python/native/bindings.h"
#include "python/native/job_thread.h"
#include "spate/job/observer.h"

namespace spate::python {

// What Python has asked for. Each function may be None.
struct Callbacks {
  nb::object write;  // takes the text of progress and notices
  size_t columns;    // of a line that can be drawn again, or 0 in a log
  nb::object warn;   // takes each notice, if there is no `write`
  nb::object on_step;
  bool resumable;  // whether a checkpoint would outlast the call
};

// Runs a job that is given an observer. Call it with the GIL.
void watch(const Callbacks& callbacks, FunctionRef<void(Observer&)> job);

}  // namespace spate::python
