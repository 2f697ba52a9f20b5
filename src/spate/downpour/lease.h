// The pieces of work of an asynchronous job, and what a worker says when it has done one.

#pragma once

#include <cstdint>
#include <optional>

#include "spate/downpour/job_progress.h"

namespace spate {

// What decides the work. The first worker to join brings it.
struct QueueOptions {
  int64_t windows = 1;  // of the input, in each pass
  std::optional<int64_t> passes;
  bool validated = false;
  int64_t checkpoint_every = 0;  // steps between copies to the model's folder; 0 for never
  double lease_seconds = 10;
  // A window is leased beside n others once the model has made this many steps times n squared. A
  // young model moves fast, and a stale gradient does it more harm. AdaGrad's steps shrink with the
  // root of time, so the delay that they bear grows with it. At 16, DeepFM's loss blows up in
  // one run of five on six threads, and the swollen accumulators then slow its rows for good.
  int64_t slow_start = 64;
  int64_t final_windows = 0;  // of the held-out rows; 0 for no final pass
};

struct Lease {
  enum class Kind {
    kNone,        // there is nothing to do just now, or the job has finished
    kSetUp,       // give the servers their first weights; `number` counts the attempts
    kTrain,       // on window `number`
    kCheckpoint,  // copy the servers' checkpoints to the model's folder
    kClose,       // validate, and have the servers keep the model if it clears `bar`
    kAudit,       // before the close: have the servers save, and bring their receipts
    kRewind,      // before the final pass: take the servers back to the model of pass `number`
  };

  Kind kind = Kind::kNone;
  int64_t pass = 0;
  int64_t number = 0;
  double bar = 0;
  bool final = false;  // the pass is that over the held-out rows, whose close validates nothing

  friend bool operator==(const Lease&, const Lease&) = default;
};

// One of a worker's training threads. It holds at most one lease.
struct Holder {
  uint64_t worker = 0;
  int thread = 0;

  friend bool operator==(const Holder&, const Holder&) = default;
};

struct LeaseResult {
  Tally tally;
  Metrics scored;      // of a first pass's window, if the job has no validation
  Receipts saved;      // of an audit: what every server has
  Quality quality;     // of a validation
  NamedTensors start;  // of a set-up: what JobProgress::restore() takes
  // Of a validation, if other rows choose the best pass and when to stop.
  std::optional<Quality> stopping;
};

}  // namespace spate
