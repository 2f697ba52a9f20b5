#include "spate/job/async/model_copier.h"

#include <nlohmann/json.hpp>

#include <thread>

#include "spate/job/run/keeping.h"

namespace spate {
namespace {

constexpr std::chrono::milliseconds kBetweenTries{50};
// As for a rank that answers but does not arrive: the other worker may be copying a large model.
constexpr int kLockTimeoutFactor = 30;

void check_weights(const NamedTensors& dense) {
  for (const auto& [name, weight] : dense) check_bounded(name, weight, kLargestWeight);
}

}  // namespace

TrainResult result_of(const JobStatus& status, int servers) {
  const Tally& total = status.total;
  return {.passes = status.pass,
          .rows = total.rows,
          .bad_rows = total.bad_rows,
          .seconds = status.seconds,
          .dense_bytes_sent = total.dense_bytes,
          .sparse_bytes_sent = total.sparse_bytes,
          .servers = servers,
          .windows_retrained = status.windows_retrained,
          .async = TrainResult::Async{total.staleness.mean(), total.staleness.most,
                                      status.leased_again}};
}

ModelCopier::ModelCopier(RunContext& run) : run_(run) {
  const std::string& out = run.options.out;
  if (run.options.servers.empty()) {
    try {
      own_.emplace(out, run.runtime.pool());
      if (run.base) own_->inherit_privacy(run.base->reader);
    } catch (const FolderBusy& busy) {
      throw InputError("{} Workers share a job only through --servers.", busy.what());
    }
    return;
  }
  // A writer would remove a folder that it had made, under another worker's feet.
  std::error_code left_to_the_writer;
  std::filesystem::create_directories(out, left_to_the_writer);
  try {
    const ModelWriter trial(out, run.runtime.pool());
  } catch (const FolderBusy&) {
    return;  // so it is a model's folder
  }
}

void ModelCopier::with_folder(double most_wait_seconds, FunctionRef<void(ModelWriter&)> write) {
  const std::scoped_lock lock(mutex_);
  if (own_) return write(*own_);
  const Clock::time_point began = Clock::now();
  std::optional<ModelWriter> folder;
  for (bool told = false; !folder;) {
    try {
      folder.emplace(run_.options.out, run_.runtime.pool());
    } catch (const FolderBusy&) {
      throw_if_stopped(run_.observer.stop_token());
      if (seconds_since(began) > most_wait_seconds) throw;
      if (seconds_since(began) > 2 && !std::exchange(told, true)) {
        run_.observer.notice(
            fmt::format("waiting for another worker to write {}", run_.options.out));
      }
      std::this_thread::sleep_for(kBetweenTries);
    }
  }
  if (run_.base) folder->inherit_privacy(run_.base->reader);
  write(*folder);
}

// Makes the job's best model the folder's best, unless it is the folder's finished model already.
// It is on the servers or else, in a job that has moved to other servers since, with the folder's
// checkpoint.
std::optional<KeptModel> ModelCopier::take_best(RemoteStore& store, const JobStatus& status,
                                                ModelWriter& folder, bool publishing) {
  folder.start_afresh();
  const PassResult& pass = status.kept;
  if (!pass.keep) return std::nullopt;
  const std::string& out = run_.options.out;
  const int64_t number = pass.progress.pass + 1;
  const auto is_this = [&](const std::optional<ModelCard>& saved) {
    return saved && saved->result.kept.pass == number &&
           saved->result.kept.quality.loss() == pass.quality.loss();
  };
  const std::optional<Fetched> best = store.fetch_best(status.best_pass());
  const std::optional<ModelCard> model =
      publishing ? ModelCard::find(out, Saved::kModel) : std::nullopt;
  if (!best) {
    const std::optional<ModelCard> checkpoint = ModelCard::find(out, Saved::kBest);
    if (!is_this(checkpoint))
      return is_this(model) ? std::optional(model->result.kept) : std::nullopt;
    folder.resume();
    return checkpoint->result.kept;
  }

  check_weights(best->dense);
  KeptModel kept = run_.plan->kept_after(pass);
  kept.offset = status.offset;
  kept.table_rows = best->table.saved.usage.rows;
  kept.table_bytes = best->table.saved.usage.bytes;
  kept.digest = digest_of(best->dense, best->table_digest);
  kept.unseen = run_.report.unseen(pass.quality);
  if (!model || model->result.kept.digest != kept.digest) {
    folder.save_best({best->dense, best->state, best->table});
  }
  return kept;
}

std::optional<int64_t> ModelCopier::copy_checkpoint(RemoteStore& store, double most_wait_seconds) {
  const Span span(run_.runtime.tracer(), "checkpoint");
  std::optional<int64_t> rows;
  with_folder(most_wait_seconds, [&](ModelWriter& folder) {
    const Fetched saved = store.fetch_checkpoint();
    const JobStatus status = JobProgress::status_in(saved.state);
    const JobStatus::Phase phase = status.phase;
    if (status.total.rows == 0 || (phase == JobStatus::Phase::kFinished && !own_)) return;
    ModelCard record = run_.plan->card;
    record.result = result_of(status, store.servers());
    record.result.kept = take_best(store, status, folder, false).value_or(KeptModel());
    folder.keep_side_tables(record.side_tables());
    folder.commit_checkpoint({saved.dense, saved.state, saved.table}, record.json(),
                             run_.report.with_journal(nlohmann::json::object()));
    rows = status.total.rows;
  });
  return rows;
}

TrainResult ModelCopier::publish(RemoteStore& store, const JobStatus& status, TrainResult result) {
  with_best(store, status, result, [&](ModelWriter& folder, const ModelCard& record) {
    result = run_.publisher.publish(folder, record);
  });
  return result;
}

void ModelCopier::salvage(RemoteStore& store, const JobStatus& status, const TrainResult& result) {
  if (!status.kept.keep) return;
  with_best(store, status, result, std::bind_front(&Publisher::salvage, &run_.publisher));
}

void ModelCopier::with_best(RemoteStore& store, const JobStatus& status, TrainResult result,
                            FunctionRef<void(ModelWriter&, const ModelCard&)> use) {
  const Span span(run_.runtime.tracer(), "save");
  result.model = run_.options.out;
  with_folder(kLockTimeoutFactor * run_.options.peer_timeout, [&](ModelWriter& folder) {
    const std::optional<KeptModel> kept = take_best(store, status, folder, true);
    if (!kept) {
      throw InputError(
          "the model of pass {}, the best, is neither on the servers nor in {}. Give --out the "
          "folder "
          "that the job was resumed from.",
          status.kept.progress.pass + 1, run_.options.out);
    }
    result.kept = *kept;
    result.seconds = std::max(result.seconds, seconds_since(run_.started));
    note_peaks(run_.runtime, result);
    ModelCard record = run_.plan->card;
    record.result = result;
    use(folder, record);
  });
}

}  // namespace spate
