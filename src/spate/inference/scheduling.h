// Asks Linux to let requests go before the loading of a model, when they need the same core.
//
// A thread that wakes takes the core from one with a longer time slice. Kernels before 6.12 have no
// such slices, and heed only the niceness. The idle class would do better still, but a busy server
// would then never take up a model.

#pragma once

#include <sched.h>
#include <sys/resource.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <chrono>
#include <cstdint>

namespace spate::serving {

// For the calling thread. It is only advice, and may be refused.
inline void schedule_thread(std::chrono::nanoseconds slice, int nicer_by) {
  // The kernel's sched_attr, which glibc declares only from 2.41.
  const struct {
    uint32_t size, policy;
    uint64_t flags;
    int32_t nice;
    uint32_t priority;
    int64_t runtime, deadline, period;
  } wanted = {.size = sizeof wanted,
              .policy = SCHED_OTHER,
              .nice = getpriority(PRIO_PROCESS, 0) + nicer_by,
              .runtime = slice.count()};
  if (sched_getscheduler(0) == SCHED_OTHER) syscall(SYS_sched_setattr, 0, &wanted, 0);
}

inline void schedule_for_requests() { schedule_thread(std::chrono::microseconds(100), 0); }
inline void schedule_for_loading() { schedule_thread(std::chrono::milliseconds(100), 5); }

}  // namespace spate::serving
