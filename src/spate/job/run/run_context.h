// What there is before anything is learnt, in any mode: the machine, the input and the plan.

#pragma once

#include "spate/job/reporting/run_report.h"
#include "spate/job/run/plan.h"
#include "spate/job/run/publisher.h"
#include "spate/job/run/runtime.h"

namespace spate {

// It is for what wires a run together. The parts are given only what they use.
struct RunContext {
  // It opens the input, which reads none of it.
  RunContext(const Settings& settings, Observer& watcher, Communicator& communicator,
             Runtime::Steps steps = Runtime::Steps::kOne);
  void make_plan(Plan::Start start);

  // False if the data or --valid is a pipe.
  bool can_reread() const { return data.can_reread() && (!valid || valid->can_reread()); }
  // Null if there are none, as for a recommender.
  std::unique_ptr<Reader> open_validation_rows();

  Clock::time_point started = Clock::now();
  Observer& observer;
  Communicator& ranks;
  std::optional<BaseModel> base;
  Options options;
  const Settings given;
  Runtime runtime;
  RunReport report{options.out, runtime, observer, started};
  Dataset data;
  std::optional<Dataset> valid;
  std::optional<Plan> plan;
  Publisher publisher{options, base, data, valid, runtime, observer, report};
};

}  // namespace spate
