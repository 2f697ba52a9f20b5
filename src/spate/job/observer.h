// How a front end follows a job and stops it. The library itself prints nothing.

#pragma once

#include <cstdint>
#include <optional>
#include <stop_token>
#include <string_view>

#include "spate/io/input/schema.h"
#include "spate/train/trainer.h"

namespace spate {

// What a training run is about to do.
struct Outlook {
  const Schema& schema;
  std::optional<int64_t> passes;  // absent if validation decides
  Progress start;                 // not zero if it resumes
  bool continues = false;         // a model, so the schema's figures are of that one's first input
};

// notice() and status() may be called from any thread, and the rest from the job's own.
class Observer {
 public:
  virtual ~Observer() = default;

  // Once stop is requested, the job throws Interrupted soon after.
  virtual std::stop_token stop_token() const { return {}; }
  // On a device, this costs the overlap of one step with the next.
  virtual bool wants_scopes() const { return false; }

  virtual void notice(std::string_view /*sentence*/) {}
  // A line for the log of a job that has no end.
  virtual void status(std::string_view /*line*/) {}
  virtual void training_starts(const Outlook& /*outlook*/) {}
  // The scope is null unless it is wanted, and always in an asynchronous job.
  virtual void step_done(const Progress& /*progress*/, const StepScope* /*scope*/) {}
  virtual void pass_done(const PassResult& /*result*/) {}
  // While scoring or generating. `share` is 0 if the total is unknown.
  virtual void rows_done(int64_t /*rows*/, double /*share*/) {}
};

}  // namespace spate
