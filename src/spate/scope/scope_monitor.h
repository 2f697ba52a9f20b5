// Runs each step in a scope of its own, and decides when that scope can go.
//
// Plain host memory goes as soon as the step returns. Device and pinned memory goes once the step's
// event has fired, which is polled, not waited for. So the host can run ahead of the device, and
// the pools need no notion of streams. A step's part is to put in its scope, by set() or hold(),
// every buffer that it queues work on.
//
// A trace shows its phases as `queue step`, `seal step`, `drop scopes`, `wait at scope limit` and
// `wait for all steps`.

#pragma once

#include <cstdint>
#include <deque>
#include <memory>
#include <span>
#include <string>
#include <vector>

#include "spate/base/function_ref.h"
#include "spate/base/trace.h"
#include "spate/device/device.h"
#include "spate/scope/scope.h"

namespace spate {

struct MonitorOptions {
  // When unfinished steps keep more than this in a device's memory, or in pinned memory, the host
  // waits for all of them but the newest. 0 lets it run ahead without bound.
  int64_t limit_mib = 256;
};

// A step that has been queued. The device may still be working on it.
struct QueuedStep {
  EventPtr done;                  // fires once every stream has finished the step's work
  std::vector<Variable> fetched;  // in the order asked for; readable once `done` has fired
  const Scope* scope = nullptr;   // if it fetched: all its variables, until the next fetch begins
};

// One thread at a time may call it. Each worker has its own, and they may share a root.
class ScopeMonitor {
 public:
  // Steps run in children of `root` and may queue work on any of `streams`. At the end of each step
  // the first stream waits for the others. The root and the streams must outlive the monitor.
  ScopeMonitor(Scope& root, std::vector<Stream*> streams, const MonitorOptions& options = {},
               Tracer* tracer = nullptr);
  // Waits for the steps that are left.
  ~ScopeMonitor();

  // If the step throws, its scope is still kept until the work that it did queue is done.
  QueuedStep run(FunctionRef<void(Scope&)> step, std::span<const std::string> fetch = {});

  // Waits for every step and drops it, but for the scope of the last fetch.
  void drain();

  // The device or pinned memory that is kept for steps not yet seen to finish.
  size_t retained(Place place) const;

 private:
  struct Step {
    std::shared_ptr<Scope> scope;
    EventPtr done;  // null if the device failed before it could be recorded
    BytesByPlace bytes;
  };

  void seal(Step& step, bool keep_variables);
  EventPtr join_streams();
  void drop_finished();
  void keep_within_limit();
  void drop_oldest(size_t count);

  Scope& root_;
  std::vector<Stream*> streams_;
  size_t limit_;
  Tracer* tracer_;

  std::deque<Step> steps_;  // oldest first, which is the order in which they finish
  BytesByPlace retained_;
  std::shared_ptr<const Scope> last_fetched_;
};

}  // namespace spate
