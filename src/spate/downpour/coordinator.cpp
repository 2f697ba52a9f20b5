#include "spate/downpour/coordinator.h"

#include <algorithm>

#include "spate/downpour/retry_policy.h"

namespace spate {
namespace {

using Kind = Lease::Kind;
using Phase = JobStatus::Phase;
using Window = JobProgress::Window;

QueueOptions checked(const QueueOptions& options) {
  if (options.windows < 1 || options.windows > kMostWindows || options.passes.value_or(1) < 1 ||
      options.final_windows < 0 || options.final_windows > kMostWindows ||
      options.checkpoint_every < 0 ||
      !(options.lease_seconds > 0 && options.lease_seconds <= 1e6)) {
    throw InputError("a job needs from 1 to {} windows, a pass, and a time for its leases.",
                     kMostWindows);
  }
  return options;
}

}  // namespace

Coordinator::Coordinator(const QueueOptions& options, int64_t attempts)
    : options_(checked(options)), attempt_(attempts) {
  restore({});
}

Lease Coordinator::take(Holder holder, Clock::time_point now) {
  pass_time(now);
  for (const auto& [work, hold] : holds_) {
    if (hold.holder != holder) continue;
    if (work.first != Kind::kSetUp) return grant(work, holder, now);
    holds_.clear();  // its attempt has failed
    break;
  }
  switch (progress_.job_status.phase) {
    case Phase::kSetUp:
      if (is_held({Kind::kSetUp, attempt_}, now)) return {};
      holds_.clear();
      return grant({Kind::kSetUp, ++attempt_}, holder, now);
    case Phase::kTrain: {
      const std::optional<Work> work = choose_in_pass(now);
      return work ? grant(*work, holder, now) : Lease();
    }
    case Phase::kRewind: {
      const Work work = {Kind::kRewind, progress_.job_status.kept.progress.pass};
      return is_held(work, now) ? Lease() : grant(work, holder, now);
    }
    case Phase::kClose: {
      const Work work = {closing_work(), 0};
      // Keeping a model would change what a checkpoint is being copied from.
      if (is_held(work, now) || is_held({Kind::kCheckpoint, 0}, now)) return {};
      return grant(work, holder, now);
    }
    case Phase::kFinished:
      break;
  }
  return {};
}

std::optional<Coordinator::Work> Coordinator::choose_in_pass(Clock::time_point now) {
  const int64_t every = options_.checkpoint_every;
  if (every > 0 && progress_.job_status.total.steps - checkpoint_step_ >= every &&
      !is_held({Kind::kCheckpoint, 0}, now)) {
    return Work{Kind::kCheckpoint, 0};
  }
  const auto is_training = [&](const auto& entry) {
    return entry.first.first == Kind::kTrain && entry.second.expires > now;
  };
  const int64_t others = std::ranges::count_if(holds_, is_training);
  if (others > 0 && progress_.job_status.total.steps / (others * others) < options_.slow_start)
    return std::nullopt;
  for (; next_window_ < windows(); ++next_window_) {
    const Work work = {Kind::kTrain, next_window_};
    if (needs_training(next_window_) && !holds_.contains(work)) return work;
  }
  for (const auto& [work, hold] : holds_) {
    if (work.first != Kind::kTrain || hold.expires > now) continue;
    ++progress_.job_status.leased_again;
    return work;
  }
  return std::nullopt;
}

bool Coordinator::needs_training(int64_t window) const {
  return progress_.windows[window] == Window::kFresh || progress_.windows[window] == Window::kLost;
}

Kind Coordinator::closing_work() const {
  return std::ranges::contains(progress_.windows, Window::kTrained) ? Kind::kAudit : Kind::kClose;
}

Lease Coordinator::grant(Work work, Holder holder, Clock::time_point now) {
  holds_[work] = {holder, now + duration_of(options_.lease_seconds)};
  const JobStatus& job_status = progress_.job_status;
  return {.kind = work.first,
          .pass = job_status.pass,
          .number = work.second,
          .bar = early_stopping().bar(job_status.pass),
          .final = job_status.final};
}

bool Coordinator::is_held(Work work, Clock::time_point now) const {
  const auto found = holds_.find(work);
  return found != holds_.end() && found->second.expires > now;
}

bool Coordinator::is_wanted(const Lease& lease) const {
  const JobStatus& job_status = progress_.job_status;
  if (lease.kind == Kind::kSetUp) {
    return job_status.phase == Phase::kSetUp && attempt_ > 0 && lease.number == attempt_;
  }
  if (lease.pass != job_status.pass) return false;
  if (lease.kind == Kind::kTrain) {
    return job_status.phase == Phase::kTrain && lease.number >= 0 && lease.number < windows() &&
           needs_training(lease.number);
  }
  if (lease.kind == Kind::kRewind) {
    return job_status.phase == Phase::kRewind && lease.number == job_status.kept.progress.pass;
  }
  if (lease.number != 0) return false;
  if (lease.kind == Kind::kCheckpoint) return holds_.contains({lease.kind, 0});
  return job_status.phase == Phase::kClose && lease.kind == closing_work();
}

// This is also how a server that has restarted learns who holds what.
bool Coordinator::renew(Holder holder, const Lease& lease, Clock::time_point now) {
  pass_time(now);
  if (!is_wanted(lease)) return false;
  const Work work = {lease.kind, lease.number};
  if (!is_held(work, now) || holds_.at(work).holder == holder) grant(work, holder, now);
  return true;
}

void Coordinator::finish(const Lease& lease, const LeaseResult& report, Clock::time_point now) {
  pass_time(now);
  if (!is_wanted(lease)) return;
  if (lease.kind == Kind::kSetUp) {
    restore(report.start);
    return take_stock();
  }
  holds_.erase({lease.kind, lease.number});
  if (lease.kind == Kind::kTrain) {
    count_window(lease.number, report);
  } else if (lease.kind == Kind::kAudit) {
    progress_.audit(report.saved);
    take_stock();
  } else if (lease.kind == Kind::kClose) {
    end_pass(report);
  } else if (lease.kind == Kind::kRewind) {
    checkpoint_step_ = progress_.job_status.total.steps = progress_.kept_steps;
    progress_.job_status.phase = Phase::kTrain;
  } else {
    checkpoint_step_ = progress_.job_status.total.steps;
  }
}

void Coordinator::count(Tally tally) {
  if (progress_.job_status.pass > 0) tally.bad_rows = 0;
  progress_.job_status.total += tally;
}

void Coordinator::count_window(int64_t window, const LeaseResult& report) {
  JobStatus& job_status = progress_.job_status;
  ++job_status.windows_trained;
  if (std::exchange(progress_.windows[window], Window::kTrained) == Window::kLost) {
    ++job_status.windows_retrained;
  } else {
    count(report.tally);
    if (!options_.validated && job_status.pass == 0) progress_.first_pass.merge(report.scored);
  }
  job_status.share = static_cast<double>(++windows_done_) / static_cast<double>(windows());
  if (windows_done_ == windows()) job_status.phase = Phase::kClose;
}

void Coordinator::end_pass(const LeaseResult& report) {
  JobStatus& job_status = progress_.job_status;
  count(report.tally);
  if (job_status.final) {
    job_status.offset = calibrating_offset(report.quality, job_status.total.labels);
    job_status.phase = Phase::kFinished;
    return;
  }
  EarlyStopping judge = early_stopping();
  PassResult& result =
      job_status.last = {.progress = job_status.progress(), .quality = report.quality};
  if (!options_.validated) result.quality = std::exchange(progress_.first_pass, {}).quality();
  result.keep = judge.judge(job_status.pass, report.stopping.value_or(result.quality),
                            job_status.total.steps);
  if (result.keep) {
    job_status.kept = result;
    progress_.kept_steps = job_status.total.steps;
  }
  progress_.stopping = judge.stopping;

  ++job_status.pass;
  // Only here: within a pass, the steps have run ahead of the validation that would justify them.
  const bool enough = judge.finished(job_status.pass, job_status.total.steps);
  job_status.final = enough && job_status.kept.keep && options_.final_windows > 0;
  begin_pass();
  if (enough && !job_status.final) job_status.phase = Phase::kFinished;
  if (job_status.final && !result.keep) job_status.phase = Phase::kRewind;
}

void Coordinator::begin_pass() {
  JobStatus& job_status = progress_.job_status;
  job_status.total.loss = job_status.total.weight = 0;
  progress_.windows.assign(job_status.final ? options_.final_windows : options_.windows,
                           Window::kFresh);
  holds_.clear();
  take_stock();
}

// Finds what is left of the pass.
void Coordinator::take_stock() {
  JobStatus& job_status = progress_.job_status;
  if (job_status.phase == Phase::kFinished) return;
  next_window_ = 0;
  windows_done_ = std::ranges::count(progress_.windows, Window::kTrained) +
                  std::ranges::count(progress_.windows, Window::kSaved);
  job_status.share = static_cast<double>(windows_done_) / static_cast<double>(windows());
  if (job_status.phase == Phase::kRewind) return;
  job_status.phase = windows_done_ < windows() ? Phase::kTrain : Phase::kClose;
}

void Coordinator::catch_up(int64_t windows_trained) {
  JobStatus& job_status = progress_.job_status;
  const int64_t lost = windows_trained - std::min(windows_trained, job_status.windows_trained);
  if (lost > kMostWindows) throw InputError("{} is not a count of windows.", windows_trained);
  job_status.windows_trained += lost;
  job_status.windows_retrained += lost;
}

void Coordinator::release(uint64_t worker) {
  for (auto& [work, hold] : holds_) {
    if (hold.holder.worker == worker) hold = {};
  }
}

int64_t Coordinator::stage() const {
  const JobStatus& job_status = progress_.job_status;
  if (job_status.phase == Phase::kSetUp) return 0;
  return 1 + job_status.pass + (job_status.final && job_status.phase == Phase::kFinished ? 1 : 0);
}

void Coordinator::restore(const NamedTensors& saved) {
  JobProgress progress = JobProgress::restore(saved);
  progress.fit_windows(progress.job_status.final ? options_.final_windows : options_.windows);
  progress_ = std::move(progress);
  holds_.clear();
  checkpoint_step_ = progress_.job_status.total.steps;
  if (progress_.job_status.phase != Phase::kSetUp) take_stock();
}

// A longer gap than a lease's is time in which the job had no workers.
void Coordinator::pass_time(Clock::time_point now) {
  const std::chrono::duration<double> gap = now - last_call_.value_or(now);
  last_call_ = now;
  if (progress_.job_status.phase == Phase::kFinished) return;
  progress_.job_status.seconds += std::clamp(gap.count(), 0.0, options_.lease_seconds);
}

}  // namespace spate
