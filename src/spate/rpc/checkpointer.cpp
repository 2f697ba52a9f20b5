#include "spate/rpc/checkpointer.h"

#include <google/protobuf/util/json_util.h>
#include <nlohmann/json.hpp>

#include "spate/base/random.h"
#include "spate/downpour/retry_policy.h"
#include "spate/io/model/manifest.h"

namespace spate::rpc {
namespace {

constexpr std::chrono::milliseconds kMoment{400};
constexpr Clock::duration kBetweenLooks = std::chrono::milliseconds(100);
constexpr double kShortestRest = 1;  // seconds
constexpr double kRestOverSave = 9;
constexpr double kLongestRest = 1e6;
constexpr const char* kRecordKey = "server";

nlohmann::json description_of(const v1::JobRecord& job) {
  std::string text;
  ensure(google::protobuf::util::MessageToJsonString(job, &text).ok(), "a job has no JSON form");
  return {{kRecordKey, nlohmann::json::parse(text)}};
}

v1::JobRecord record_of(const ModelReader& saved, const std::filesystem::path& folder) {
  v1::JobRecord job;
  const auto record = saved.description().find(kRecordKey);
  if (record == saved.description().end() ||
      !google::protobuf::util::JsonStringToMessage(record->dump(), &job).ok()) {
    throw InputError("{} holds a model, not a server's checkpoint. Give --dir another path.",
                     folder.string());
  }
  return job;
}

}  // namespace

Checkpointer::Checkpointer(const ServerOptions& options, ShardRuntime& runtime, JobSlot& slot,
                           Notify notify)
    : options_(options),
      runtime_(runtime),
      slot_(slot),
      notify_(std::move(notify)),
      writer_(options.folder, runtime.pool, alone(), "--dir") {
  recover();
  thread_ = std::jthread(std::bind_front(&Checkpointer::run, this));
}

void Checkpointer::recover() {
  if (writer_.has_model()) record_of(ModelReader(options_.folder), options_.folder);
  const std::optional<ModelReader> checkpoint = writer_.resume();
  if (!checkpoint) return;
  const v1::JobRecord job = record_of(*checkpoint, options_.folder);
  const NamedTensors state = checkpoint->state(runtime_.allocator);
  const std::shared_ptr<HostedJob> hosted = slot_.recover(job, state);
  ServerShard& shard = hosted->shard;
  shard.restore(checkpoint->dense(runtime_.allocator), state);
  checkpoint->load_table(shard.table(), runtime_.allocator, runtime_.pool);
  if (const int64_t rows = shard.table().rows();
      rows != checkpoint->table_usage().rows && job.shard().max_table_bytes() == 0) {
    throw_damaged(options_.folder.string(), fmt::format("its files hold {}", counted(rows, "row")));
  }

  const JobSlot::Record record = slot_.record(*hosted);
  saved_ = {job, shard.changes(), record.changes, record.stage, shard.steps(), shard.receipts()};
  notify_(fmt::format("recovered {} as of step {}", counted(shard.table().rows(), "row"),
                      format_count(shard.steps())));
}

// A young model that lost most of its steps would start again among stale gradients, and without a
// slow start. The caller holds the mutex.
bool Checkpointer::has_much_to_lose() const {
  constexpr int64_t kFewestSteps = 32;
  const std::shared_ptr<HostedJob> hosted = slot_.hosted();
  return hosted && saved_.is_of(*hosted) &&
         hosted->shard.steps() - saved_.steps >= std::max(kFewestSteps, saved_.steps / 8);
}

void Checkpointer::run(const std::stop_token& stop) {
  const double given = std::min(options_.checkpoint_seconds, kLongestRest);
  double rest = given > 0 ? given : kShortestRest;
  std::unique_lock lock(mutex_);
  while (true) {
    const Clock::time_point due = Clock::now() + duration_of(rest);
    while (!changed_.wait_for(lock, stop, std::min(kBetweenLooks, due - Clock::now()),
                              [&] { return wanted_; })) {
      if (stop.stop_requested()) return;
      if (Clock::now() >= due || (given == 0 && failure_.empty() && has_much_to_lose())) break;
    }
    wanted_ = false;
    const std::optional<int64_t> keep_pass = std::exchange(keep_wanted_, std::nullopt);
    const std::function<void()> task = std::exchange(task_, nullptr);
    lock.unlock();
    const Clock::time_point began = Clock::now();
    std::string failure;
    try {
      if (task) task();
      save_changes(keep_pass);
    } catch (const std::exception& error) {
      failure = fmt::format("it cannot save: {}", error.what());
    }
    if (given == 0) rest = std::max(kShortestRest, kRestOverSave * seconds_since(began));
    lock.lock();
    if (!failure.empty() && failure_.empty()) notify_(failure);
    failures_ += failure.empty() ? 0 : 1;
    failure_ = failure;
    changed_.notify_all();
  }
}

void Checkpointer::save_now() { save_changes(std::nullopt); }

Checkpointer::Checkpoint Checkpointer::last_saved() const {
  const std::scoped_lock lock(mutex_);
  return saved_;
}

void Checkpointer::save_changes(std::optional<int64_t> keep_pass) {
  const std::scoped_lock writing(writing_);
  const std::shared_ptr<HostedJob> hosted = slot_.hosted();
  if (!hosted || !hosted->shard.is_sealed()) return;
  Checkpoint last = last_saved();
  if (!last.is_of(*hosted)) {
    writer_.start_afresh();
    last = {};
  }
  if (last.job.has_kept_pass() && keep_pass <= last.job.kept_pass()) keep_pass.reset();
  if (!keep_pass && hosted->shard.changes() == last.shard_changes &&
      slot_.changes() == last.record_changes) {
    return;
  }
  commit(*hosted, last, keep_pass);
}

// The caller holds `writing_`.
void Checkpointer::commit(HostedJob& hosted, const Checkpoint& last,
                          std::optional<int64_t> keep_pass) {
  ServerShard& shard = hosted.shard;
  // The progress is taken first, so every lease that it shows as done is in the weights.
  JobSlot::Record record = slot_.record(hosted);
  record.job.set_rewound(last.job.rewound());
  if (last.job.has_kept_pass()) record.job.set_kept_pass(last.job.kept_pass());
  record.job.set_kept_digest(last.job.kept_digest());
  std::optional<ServerShard::Pause> pause(std::in_place, shard);
  ServerShard::State state = pause->state();
  const int64_t steps = shard.steps();
  state.rest.merge(record.progress);
  if (keep_pass && shard.latest_pass() <= keep_pass) {
    writer_.save_best({state.dense, state.rest, shard.table()});
    record.job.set_kept_pass(*keep_pass);
    record.job.set_kept_digest(shard.table().digest());
    // Should the commit fail, the next one still lists this snapshot.
    const std::scoped_lock lock(mutex_);
    saved_ = {.job = record.job, .stage = last.stage, .steps = last.steps};
  }
  writer_.commit_checkpoint({state.dense, state.rest, shard.table(), [&] { pause.reset(); }},
                            description_of(record.job), nullptr);

  const std::scoped_lock lock(mutex_);
  saved_ = {record.job, state.changes, record.changes, record.stage, steps, state.receipts};
}

bool Checkpointer::request_and_wait(std::unique_lock<std::mutex>& lock, FunctionRef<bool()> done) {
  if (done()) return true;
  wanted_ = true;
  changed_.notify_all();
  changed_.wait_for(lock, kMoment,
                    [&, before = failures_] { return done() || failures_ > before; });
  if (!done() && !failure_.empty()) throw IoError("{}", failure_);
  return done();
}

v1::SaveReply Checkpointer::save(const std::shared_ptr<HostedJob>& hosted,
                                 const v1::SaveRequest& request) {
  ServerShard& shard = hosted->shard;
  shard.seal();
  if (request.has_close_pass()) shard.close_pass(request.close_pass());
  // A server that has restarted may never reach a mark that it gave before.
  const int64_t mark = std::min(request.has_mark() ? request.mark() : INT64_MAX, shard.changes());
  const int64_t record_mark = request.has_mark() ? 0 : slot_.changes();
  // A worker that asks to keep a pass that training has left was silent for too long.
  const bool keep = request.has_keep_pass() && shard.latest_pass() <= request.keep_pass();

  std::unique_lock lock(mutex_);
  if (keep) keep_wanted_ = request.keep_pass();
  v1::SaveReply reply;
  reply.set_mark(mark);
  reply.set_saved(request_and_wait(lock, [&] {
    return saved_.is_of(*hosted) && saved_.shard_changes >= mark &&
           saved_.record_changes >= record_mark &&
           (!keep || (saved_.job.has_kept_pass() && saved_.job.kept_pass() >= request.keep_pass()));
  }));
  *reply.mutable_receipts() = message_of(saved_.receipts);
  return reply;
}

// Has the checkpointer's thread carry out a task, unless what has been saved of the job shows it
// done. No reference to the hosted job is held meanwhile, so that the task can free its table.
void Checkpointer::run_task(std::shared_ptr<HostedJob> hosted, Task task,
                            bool (*done)(const v1::JobRecord&)) {
  const auto is_done = [=, this, job = hosted->job, attempt = hosted->attempt] {
    return saved_.job.job() == job && saved_.job.attempt() == attempt && done(saved_.job);
  };
  std::unique_lock lock(mutex_);
  task_ = [=, this, task = std::move(task), meant = std::weak_ptr(hosted)] {
    const std::scoped_lock writing(writing_);
    if (const std::scoped_lock looking(mutex_); is_done()) return;
    if (std::shared_ptr<HostedJob> still = meant.lock(); still && still == slot_.hosted())
      task(std::move(still));
  };
  hosted.reset();
  if (!request_and_wait(lock, is_done)) throw Busy("it is saving");
}

void Checkpointer::set_aside(std::shared_ptr<HostedJob> hosted, int64_t keep_pass) {
  if (hosted->shard.is_sealed()) throw InputError("the job has been set up.");
  run_task(
      std::move(hosted),
      [=, this](const std::shared_ptr<HostedJob>& loaded) { keep_and_empty(*loaded, keep_pass); },
      [](const v1::JobRecord& job) { return job.has_kept_pass(); });
}

// It commits nothing, so that a restart during set-up still forgets the job.
void Checkpointer::keep_and_empty(HostedJob& hosted, int64_t keep_pass) {
  ServerShard& shard = hosted.shard;
  ServerShard::State state = ServerShard::Pause(shard).state();
  state.rest[JobProgress::kSteps] = Tensor::of(runtime_.allocator, std::array{shard.steps()});
  {
    const std::scoped_lock lock(mutex_);
    saved_ = {};  // of an earlier job, whose best the writer is about to let go
  }
  writer_.start_afresh();
  writer_.save_best({state.dense, state.rest, shard.table()});
  v1::JobRecord job = slot_.record(hosted).job;
  job.set_kept_pass(keep_pass);
  job.set_kept_digest(shard.table().digest());
  if (!slot_.exchange(hosted, hosted.emptied(runtime_))) return;
  const std::scoped_lock lock(mutex_);
  saved_ = {.job = job};
}

void Checkpointer::rewind(std::shared_ptr<HostedJob> hosted, int64_t kept_pass,
                          int64_t close_pass) {
  if (close_pass < kept_pass || close_pass > INT32_MAX)
    throw InputError("there is no pass {}.", close_pass);
  const Checkpoint last = last_saved();
  const v1::JobRecord& job = last.job;
  if (!last.is_of(*hosted) || !job.has_kept_pass() ||
      (!job.rewound() && job.kept_pass() != kept_pass)) {
    throw PeerError("it does not have the model of pass {}, the best.", kept_pass + 1);
  }
  run_task(
      std::move(hosted),
      [=, this](std::shared_ptr<HostedJob> old) { load_best(std::move(old), close_pass); },
      [](const v1::JobRecord& saved) { return saved.rewound(); });
}

// The old table goes first, since there may not be room for both. Should the load then fail, only
// a model that the job has given up is lost, and it can be tried again.
void Checkpointer::load_best(std::shared_ptr<HostedJob> hosted, int64_t close_pass) {
  const ModelReader best = writer_.reopen_best();
  const std::shared_ptr<HostedJob> fresh = hosted->emptied(runtime_);
  fresh->shard.restore(best.dense(runtime_.allocator), best.state(runtime_.allocator));
  fresh->shard.close_pass(close_pass);
  if (!slot_.exchange(*hosted, fresh)) return;
  hosted.reset();
  best.load_table(fresh->shard.table(), runtime_.allocator, runtime_.pool);
  Checkpoint last = last_saved();
  last.job.set_rewound(true);
  commit(*fresh, last, std::nullopt);
}

bool Checkpointer::has_saved_stage(uint64_t job, int64_t stage) {
  std::unique_lock lock(mutex_);
  return request_and_wait(
      lock, [&] { return stage == 0 || (saved_.job.job() == job && saved_.stage >= stage); });
}

std::optional<int64_t> Checkpointer::saved_steps(const HostedJob& hosted) const {
  const std::scoped_lock lock(mutex_);
  return saved_.is_of(hosted) ? std::optional(saved_.steps) : std::nullopt;
}

uint64_t Checkpointer::Opened::id() const {
  return hash_of(job.job(), std::hash<std::string>()(reader.snapshot().state.name));
}

// Null if the slot holds nothing of this hosted job's.
std::shared_ptr<const Checkpointer::Opened> Checkpointer::open(const HostedJob& hosted,
                                                               v1::Slot slot, bool latest) {
  if (!v1::Slot_IsValid(slot)) throw InputError("there is no slot {}.", static_cast<int>(slot));
  const std::scoped_lock lock(opening_);
  std::shared_ptr<const Opened>& opened = opened_[slot];
  if (latest || !opened) {
    opened.reset();
    auto reader =
        ModelReader::find(options_.folder, slot == v1::BEST ? Saved::kBest : Saved::kCheckpoint);
    if (!reader) return nullptr;
    NamedTensors tensors = reader->state(runtime_.allocator);
    tensors.merge(reader->dense(runtime_.allocator));
    v1::JobRecord job = record_of(*reader, options_.folder);
    opened = std::make_shared<Opened>(*std::move(reader), std::move(job), std::move(tensors));
  }
  return Checkpoint{opened->job}.is_of(hosted) ? opened : nullptr;
}

std::shared_ptr<const Checkpointer::Opened> Checkpointer::listed(const HostedJob& hosted,
                                                                 v1::Slot slot, uint64_t id) {
  auto opened = open(hosted, slot, /*latest=*/false);
  if (!opened || opened->id() != id)
    throw PeerError("it has replaced the save that was being read.");
  return opened;
}

v1::Listing Checkpointer::list(const HostedJob& hosted, v1::Slot slot) {
  v1::Listing listing;
  const auto opened = open(hosted, slot, /*latest=*/true);
  if (!opened) return listing;
  listing.set_id(opened->id());
  listing.set_snapshot(format_snapshot(opened->reader.snapshot()));
  for (const auto& [name, tensor] : opened->tensors) listing.add_tensors(name);
  listing.set_kept_pass(opened->job.kept_pass());
  listing.set_table_digest(opened->job.kept_digest());
  return listing;
}

v1::ReadReply Checkpointer::read(const HostedJob& hosted, const v1::ReadRequest& request) {
  const auto opened = listed(hosted, request.slot(), request.listing());
  const std::vector<ModelFile> files = opened->reader.files();
  const auto file = std::ranges::find(files, request.checksum(), &ModelFile::checksum);
  if (file == files.end() || request.offset() > file->bytes) {
    throw InputError("the save has no such file, or the file is shorter.");
  }
  v1::ReadReply reply;
  const size_t most = std::min<size_t>(request.most_bytes(), kLargestMessage / 2);
  const auto room = make_room<std::byte>(reply.mutable_data(), most);
  reply.mutable_data()->resize(opened->reader.read(*file, request.offset(), room));
  return reply;
}

v1::Tensor Checkpointer::read(const HostedJob& hosted, const v1::ReadTensorRequest& request) {
  const auto opened = listed(hosted, request.slot(), request.listing());
  const auto found = opened->tensors.find(request.name());
  if (found == opened->tensors.end()) throw InputError("the save has no such tensor.");
  return message_of(found->first, found->second);
}

}  // namespace spate::rpc
