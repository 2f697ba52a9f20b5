// The job that a server holds, and the rules for who may join it or take its place. Private to this
// folder.

#pragma once

#include <memory>
#include <mutex>
#include <optional>

#include "spate/downpour/coordinator.h"
#include "spate/downpour/roster.h"
#include "spate/kernels/backend.h"
#include "spate/rpc/convert.h"

namespace spate::rpc {

// A job that may yet end is using the server. To the caller it is as if the server were down.
class InUse : public Error {
  using Error::Error;
};

// What a server's shards compute with.
struct ShardRuntime {
  ShardRuntime(TaskPool& task_pool, size_t most);

  TaskPool& pool;
  size_t most_bytes;
  std::unique_ptr<Backend> cpu;
  Allocator allocator;
};

// One attempt at setting up a job's shard, and all that it has learnt since.
struct HostedJob {
  HostedJob(ShardRuntime& runtime, uint64_t job_id, int64_t attempt_number, v1::ShardSpec given);

  // The same, with a shard that has nothing in it.
  std::shared_ptr<HostedJob> emptied(ShardRuntime& runtime) const {
    return std::make_shared<HostedJob>(runtime, job, attempt, spec);
  }

  const uint64_t job;
  const int64_t attempt;
  const v1::ShardSpec spec;
  DeviceContext context;
  ServerShard shard;
};

// Thread-safe.
class JobSlot {
 public:
  // The first server's part of an asynchronous job.
  struct Queue {
    uint64_t job;
    v1::JobSpec spec;
    Coordinator coordinator;
  };

  // The job as of one moment, but for what its shard has learnt.
  struct Record {
    v1::JobRecord job;
    NamedTensors progress;
    int64_t stage = 0;
    int64_t changes = 0;
  };

  JobSlot(ShardRuntime& runtime, const Roster& roster) : runtime_(runtime), roster_(roster) {}

  // Null if it has none.
  std::shared_ptr<HostedJob> hosted() const;
  // Throws unless it is the caller's.
  std::shared_ptr<HostedJob> hosted(const v1::Caller& caller) const;

  void create(const v1::CreateRequest& request);
  // Gives the same attempt at the job another shard. Returns false if `old` has gone meanwhile.
  bool exchange(const HostedJob& old, std::shared_ptr<HostedJob> fresh);
  void release(const v1::Caller& caller);

  // Returns the job that the worker is now of, which may be new.
  uint64_t join(const v1::JoinRequest& request);
  // Runs `use` alone. `changes` says whether the progress may then need saving.
  void with_queue(uint64_t job, bool changes, FunctionRef<void(Queue&)> use);
  std::optional<JobStatus> job_status() const;
  // That of the queue, until it is released.
  v1::JobSpec open_spec() const;

  // Rises when the record changes.
  int64_t changes() const;
  Record record(const HostedJob& of) const;
  // Returns the new hosted job, whose shard is still empty.
  std::shared_ptr<HostedJob> recover(const v1::JobRecord& job, const NamedTensors& progress);

 private:
  bool has_workers(uint64_t but) const;
  bool has_work_to_lose() const;
  void make_way(const v1::Caller& caller, bool replace, std::string_view why);

  ShardRuntime& runtime_;
  const Roster& roster_;

  mutable std::mutex mutex_;
  std::shared_ptr<HostedJob> hosted_;
  std::optional<Queue> queue_;
  bool released_ = false;
  int64_t changes_ = 0;
  mutable Clock::time_point last_used_;
};

}  // namespace spate::rpc
