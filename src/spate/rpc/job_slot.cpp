#include "spate/rpc/job_slot.h"

#include <fmt/ranges.h>

#include <map>

#include "spate/downpour/retry_policy.h"
#include "spate/kernels/cpu/cpu_backend.h"
#include "spate/rpc/calls.h"

namespace spate::rpc {
namespace {

// A job without a queue has no leases, so it counts as running while its calls are this close.
constexpr std::chrono::seconds kQuiet{3};

// Each way in which a worker differs from the job, in words.
std::vector<std::string> differences(const v1::JobSpec& worker, const v1::JobSpec& job) {
  constexpr size_t kMostShown = 4;
  std::map<std::string_view, std::string_view> wanted;
  for (const v1::Term& term : job.terms()) wanted[term.name()] = term.value();
  std::vector<std::string> found;
  const auto add = [&](std::string_view name, std::string_view here, std::string_view there) {
    const auto shown = [](std::string_view text) { return text.substr(0, 100); };
    // An option that is newer than the job was unset in it.
    if (here == there || (here == "unset" && there == "absent") || found.size() == kMostShown)
      return;
    found.push_back(
        fmt::format("{} is {} here but {} in the job", shown(name), shown(here), shown(there)));
  };
  for (const v1::Term& term : worker.terms()) {
    const auto theirs = wanted.extract(term.name());
    add(term.name(), term.value(), theirs ? theirs.mapped() : "absent");
  }
  for (const auto& [name, value] : wanted) add(name, "absent", value);
  add("the number of leases in a pass", std::to_string(worker.windows()),
      found.empty() ? std::to_string(job.windows()) : std::to_string(worker.windows()));
  return found;
}

[[noreturn]] void refuse_unknown_job() {
  throw PeerError(
      "it does not hold this job: it has lost its --dir, or has gone on to another job. To start "
      "this one "
      "again, pass --replace, and --resume if --out has a checkpoint.");
}

void check_place(const v1::Caller& caller, const HostedJob& hosted) {
  if (caller.server() == hosted.spec.server()) return;
  throw InputError(
      "it is server {} of its job, but number {} in --servers. Name each server once, and in the "
      "same "
      "order for every worker.",
      hosted.spec.server() + int64_t{1}, caller.server() + int64_t{1});
}

}  // namespace

ShardRuntime::ShardRuntime(TaskPool& task_pool, size_t most)
    : pool(task_pool), most_bytes(most), cpu(open_cpu({})), allocator({&cpu->device()}) {}

HostedJob::HostedJob(ShardRuntime& runtime, uint64_t job_id, int64_t attempt_number,
                     v1::ShardSpec given)
    : job(job_id),
      attempt(attempt_number),
      spec(std::move(given)),
      context(*runtime.cpu, "server", runtime.allocator, runtime.pool),
      shard(value_of(spec), context.compute(), runtime.pool, runtime.most_bytes) {}

std::shared_ptr<HostedJob> JobSlot::hosted() const {
  const std::scoped_lock lock(mutex_);
  return hosted_;
}

std::shared_ptr<HostedJob> JobSlot::hosted(const v1::Caller& caller) const {
  const std::scoped_lock lock(mutex_);
  if (!hosted_ || hosted_->job != caller.job()) refuse_unknown_job();
  check_place(caller, *hosted_);
  last_used_ = Clock::now();
  return hosted_;
}

bool JobSlot::has_workers(uint64_t but) const {
  if (!queue_) return !released_ && Clock::now() - last_used_ < kQuiet;
  const Clock::time_point since = Clock::now() - duration_of(queue_->spec.lease_seconds());
  return last_used_ >= since && roster_.has_others(but, since);
}

bool JobSlot::has_work_to_lose() const {
  return hosted_ && !released_ && hosted_->shard.latest_pass();
}

// Drops the job that it has, or throws with `why` the caller is not of that job.
void JobSlot::make_way(const v1::Caller& caller, bool replace, std::string_view why) {
  if (!hosted_ && !queue_) return;
  const bool running = has_workers(caller.worker());
  if (!replace && (has_work_to_lose() || (running && queue_ && !released_))) {
    throw InputError(
        "{}. That job has not finished. To join it, start this process as its others were. To drop "
        "it "
        "and all that it has learnt, stop them and pass --replace.",
        why);
  }
  if (running) throw InUse("another job is using it");
  hosted_.reset();
  queue_.reset();
  released_ = false;
}

void JobSlot::create(const v1::CreateRequest& request) {
  const v1::Caller& caller = request.caller();
  if (request.spec().server() != caller.server())
    throw InputError("the shard is another server's.");
  const std::scoped_lock lock(mutex_);
  const bool known =
      (hosted_ && hosted_->job == caller.job()) || (queue_ && queue_->job == caller.job());
  if (known && hosted_) {
    check_place(caller, *hosted_);
    if (request.attempt() == hosted_->attempt) return;
    if (request.attempt() < hosted_->attempt || hosted_->shard.latest_pass()) {
      throw PeerError("another worker has set up the job, while this one was silent.");
    }
  }
  auto hosted =
      std::make_shared<HostedJob>(runtime_, caller.job(), request.attempt(), request.spec());
  const bool same_owner = hosted_ && hosted_->spec.has_owner() && hosted->spec.has_owner() &&
                          hosted_->spec.owner() == hosted->spec.owner();
  if (!known) make_way(caller, request.replace() || same_owner, "it holds a part of another job");
  hosted_ = std::move(hosted);
  last_used_ = Clock::now();
  ++changes_;
}

bool JobSlot::exchange(const HostedJob& old, std::shared_ptr<HostedJob> fresh) {
  const std::scoped_lock lock(mutex_);
  if (hosted_.get() != &old) return false;
  hosted_ = std::move(fresh);
  return true;
}

void JobSlot::release(const v1::Caller& caller) {
  const std::scoped_lock lock(mutex_);
  if (!hosted_ || hosted_->job != caller.job() || released_) return;
  released_ = true;
  ++changes_;
}

uint64_t JobSlot::join(const v1::JoinRequest& request) {
  Queue wanted = {random_id(), request.spec(), Coordinator(value_of(request.spec()))};
  if (!request.confirms()) throw InputError("it is too old. Run one version of Spate on all.");
  const std::scoped_lock lock(mutex_);
  std::string why = "it holds a part of another job";
  if (queue_) {
    const std::vector<std::string> found = differences(request.spec(), queue_->spec);
    if (found.empty() && (!request.replace() || has_workers(request.caller().worker())))
      return queue_->job;
    why = fmt::format("it does not fit the server's job, since {}", fmt::join(found, ", and "));
  } else if (has_work_to_lose() && !request.replace()) {
    check_place(request.caller(), *hosted_);
  }
  make_way(request.caller(), request.replace(), why);
  last_used_ = Clock::now();
  return queue_.emplace(std::move(wanted)).job;
}

void JobSlot::with_queue(uint64_t job, bool changes, FunctionRef<void(Queue&)> use) {
  const std::scoped_lock lock(mutex_);
  if (!queue_ || queue_->job != job) refuse_unknown_job();
  last_used_ = Clock::now();
  changes_ += changes ? 1 : 0;
  use(*queue_);
}

std::optional<JobStatus> JobSlot::job_status() const {
  const std::scoped_lock lock(mutex_);
  return queue_.transform(
      [](const Queue& queue) { return queue.coordinator.progress().job_status; });
}

v1::JobSpec JobSlot::open_spec() const {
  const std::scoped_lock lock(mutex_);
  return queue_ && !released_ ? queue_->spec : v1::JobSpec();
}

int64_t JobSlot::changes() const {
  const std::scoped_lock lock(mutex_);
  return changes_;
}

JobSlot::Record JobSlot::record(const HostedJob& of) const {
  const std::scoped_lock lock(mutex_);
  Record record = {.changes = changes_};
  record.job.set_job(of.job);
  record.job.set_attempt(of.attempt);
  *record.job.mutable_shard() = of.spec;
  record.job.set_released(released_);
  if (queue_ && queue_->job == of.job) {
    *record.job.mutable_queue() = queue_->spec;
    record.progress = queue_->coordinator.progress().save(runtime_.allocator);
    record.stage = queue_->coordinator.stage();
  }
  return record;
}

std::shared_ptr<HostedJob> JobSlot::recover(const v1::JobRecord& job,
                                            const NamedTensors& progress) {
  const std::scoped_lock lock(mutex_);
  released_ = job.released();
  if (job.has_queue()) {
    queue_ = {job.job(), job.queue(), Coordinator(value_of(job.queue()), job.attempt())};
    queue_->coordinator.restore(progress);
  }
  return hosted_ = std::make_shared<HostedJob>(runtime_, job.job(), job.attempt(), job.shard());
}

}  // namespace spate::rpc
