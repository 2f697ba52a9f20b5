// Keeps a server's folder: recovers from it, saves to it in the background, and lets workers copy
// what it has saved. Private to this folder.
//
// The folder is an ordinary model folder that only ever holds a checkpoint.
//
// Unless it is given an interval, it rests nine times as long as the last save took and at least a
// second, but not past an eighth of the job's steps. Pushes wait while changed rows are handed to
// the system, but not for the disk. Pulls go on.

#pragma once

#include <array>
#include <condition_variable>
#include <thread>

#include "spate/io/model/model_writer.h"
#include "spate/rpc/job_slot.h"
#include "spate/rpc/server.h"

namespace spate::rpc {

// Thread-safe. The runtime and the slot must outlive it.
class Checkpointer {
 public:
  Checkpointer(const ServerOptions& options, ShardRuntime& runtime, JobSlot& slot, Notify notify);

  // Waits a moment at most, so a long save takes several calls.
  v1::SaveReply save(const std::shared_ptr<HostedJob>& hosted, const v1::SaveRequest& request);
  // These two give the hosted job another shard. They wait a moment, and then throw Busy.
  //
  // What has been loaded becomes the best, and the new shard is empty.
  void set_aside(std::shared_ptr<HostedJob> hosted, int64_t keep_pass);
  // The new shard is the best, and takes no pushes up to `close_pass`. It is done once in a job.
  void rewind(std::shared_ptr<HostedJob> hosted, int64_t kept_pass, int64_t close_pass);
  // Whether a checkpoint holds that stage of the queue. If not, it asks for one and waits a moment.
  bool has_saved_stage(uint64_t job, int64_t stage);
  // Returns once all is saved.
  void save_now();
  std::optional<int64_t> saved_steps(const HostedJob& hosted) const;

  v1::Listing list(const HostedJob& hosted, v1::Slot slot);
  v1::ReadReply read(const HostedJob& hosted, const v1::ReadRequest& request);
  v1::Tensor read(const HostedJob& hosted, const v1::ReadTensorRequest& request);

 private:
  // What the last checkpoint holds.
  struct Checkpoint {
    v1::JobRecord job;
    int64_t shard_changes = -1;
    int64_t record_changes = -1;
    int64_t stage = 0;
    int64_t steps = 0;
    Receipts receipts;

    bool is_of(const HostedJob& hosted) const {
      return job.has_shard() && job.job() == hosted.job && job.attempt() == hosted.attempt;
    }
  };

  // A save whose files are held open, so that later saves do not take them away.
  struct Opened {
    ModelReader reader;
    v1::JobRecord job;
    NamedTensors tensors;

    uint64_t id() const;
  };

  using Task = std::function<void(std::shared_ptr<HostedJob>)>;

  void recover();
  void run_task(std::shared_ptr<HostedJob> hosted, Task task, bool (*done)(const v1::JobRecord&));
  void keep_and_empty(HostedJob& hosted, int64_t keep_pass);
  void load_best(std::shared_ptr<HostedJob> hosted, int64_t close_pass);
  Checkpoint last_saved() const;
  void commit(HostedJob& hosted, const Checkpoint& last, std::optional<int64_t> keep_pass);
  bool has_much_to_lose() const;
  void run(const std::stop_token& stop);
  void save_changes(std::optional<int64_t> keep_pass);
  bool request_and_wait(std::unique_lock<std::mutex>& lock, FunctionRef<bool()> done);
  std::shared_ptr<const Opened> open(const HostedJob& hosted, v1::Slot slot, bool latest);
  std::shared_ptr<const Opened> listed(const HostedJob& hosted, v1::Slot slot, uint64_t id);

  const ServerOptions options_;
  ShardRuntime& runtime_;
  JobSlot& slot_;
  const Notify notify_;

  std::mutex writing_;  // taken first; guards the writer
  ModelWriter writer_;

  mutable std::mutex mutex_;
  std::condition_variable_any changed_;
  Checkpoint saved_;
  bool wanted_ = false;
  std::optional<int64_t> keep_wanted_;
  std::function<void()> task_;
  int64_t failures_ = 0;
  std::string failure_;

  std::mutex opening_;
  std::array<std::shared_ptr<const Opened>, v1::Slot_ARRAYSIZE> opened_;

  std::jthread thread_;
};

}  // namespace spate::rpc
