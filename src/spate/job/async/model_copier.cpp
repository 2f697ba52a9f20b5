#include "spate/job/async/model_copier.h"

#include <nlohmann/json.hpp>

#include <thread>

#include "spate/job/run/keeping.h"

namespace spate {
namespace {

constexpr std::chrono::milliseconds kBetweenTries{50};
// As for a rank that answers but does not arrive: the other worker may be copying a large model.
constexpr int kLockPatienceFactor = 30;

void check_weights(const NamedTensors& dense) {
  for (const auto& [name, weight] : dense) check_bounded(name, weight, kLargestWeight);
}

}  // namespace

TrainResult result_of(const Standing& standing, int servers) {
  const Tally& total = standing.total;
  return {.passes = standing.pass,
          .rows = total.rows,
          .bad_rows = total.bad_rows,
          .seconds = standing.seconds,
          .dense_bytes_sent = total.dense_bytes,
          .sparse_bytes_sent = total.sparse_bytes,
          .servers = servers,
          .windows_retrained = standing.windows_retrained,
          .async = TrainResult::Async{total.staleness.mean(), total.staleness.most,
                                      standing.leased_again}};
}

Outlet::Outlet(Setup& setup) : s_(setup) {
  const std::string& out = setup.options.out;
  if (setup.options.servers.empty()) {
    try {
      own_.emplace(out, setup.runtime.pool());
      if (setup.base) own_->inherit_privacy(setup.base->reader);
    } catch (const FolderBusy& busy) {
      throw InputError("{} Workers share a job only through --servers.", busy.what());
    }
    return;
  }
  // A writer would remove a folder that it had made, under another worker's feet.
  std::error_code left_to_the_writer;
  std::filesystem::create_directories(out, left_to_the_writer);
  try {
    const ModelWriter trial(out, setup.runtime.pool());
  } catch (const FolderBusy&) {
    return;  // so it is a model's folder
  }
}

void Outlet::with_folder(double most_wait_seconds, FunctionRef<void(ModelWriter&)> write) {
  const std::scoped_lock lock(mutex_);
  if (own_) return write(*own_);
  const Clock::time_point began = Clock::now();
  std::optional<ModelWriter> folder;
  for (bool told = false; !folder;) {
    try {
      folder.emplace(s_.options.out, s_.runtime.pool());
    } catch (const FolderBusy&) {
      throw_if_stopped(s_.observer.stop_token());
      if (seconds_since(began) > most_wait_seconds) throw;
      if (seconds_since(began) > 2 && !std::exchange(told, true)) {
        s_.observer.notice(fmt::format("waiting for another worker to write {}", s_.options.out));
      }
      std::this_thread::sleep_for(kBetweenTries);
    }
  }
  if (s_.base) folder->inherit_privacy(s_.base->reader);
  write(*folder);
}

// Makes the job's best model the folder's best, unless it is the folder's finished model already.
// It is on the servers or else, in a job that has moved to other servers since, with the folder's
// checkpoint.
std::optional<Kept> Outlet::take_best(RemoteStore& store, const Standing& standing,
                                      ModelWriter& folder, bool publishing) {
  folder.start_afresh();
  const PassResult& pass = standing.kept;
  if (!pass.keep) return std::nullopt;
  const std::string& out = s_.options.out;
  const int64_t number = pass.progress.pass + 1;
  const auto is_this = [&](const std::optional<Description>& saved) {
    return saved && saved->result.kept.pass == number &&
           saved->result.kept.quality.loss() == pass.quality.loss();
  };
  const std::optional<Fetched> best = store.fetch_best(standing.best_pass());
  const std::optional<Description> model =
      publishing ? Description::find(out, Saved::kModel) : std::nullopt;
  if (!best) {
    const std::optional<Description> checkpoint = Description::find(out, Saved::kBest);
    if (!is_this(checkpoint))
      return is_this(model) ? std::optional(model->result.kept) : std::nullopt;
    folder.resume();
    return checkpoint->result.kept;
  }

  check_weights(best->dense);
  Kept kept = s_.plan->kept_after(pass);
  kept.table_rows = best->table.saved.usage.rows;
  kept.table_bytes = best->table.saved.usage.bytes;
  kept.digest = digest_of(best->dense, best->table_digest);
  kept.unseen = s_.recorder.unseen(pass.quality);
  if (!model || model->result.kept.digest != kept.digest) {
    folder.save_best({best->dense, best->state, best->table});
  }
  return kept;
}

std::optional<int64_t> Outlet::copy_checkpoint(RemoteStore& store, double most_wait_seconds) {
  const Span span(s_.runtime.tracer(), "checkpoint");
  std::optional<int64_t> rows;
  with_folder(most_wait_seconds, [&](ModelWriter& folder) {
    const Fetched saved = store.fetch_checkpoint();
    const Standing standing = Ledger::standing_in(saved.state);
    const Standing::Phase phase = standing.phase;
    if (standing.total.rows == 0 || (phase == Standing::Phase::kFinished && !own_)) return;
    Description record = s_.plan->description;
    record.result = result_of(standing, store.servers());
    record.result.kept = take_best(store, standing, folder, false).value_or(Kept());
    folder.commit_checkpoint({saved.dense, saved.state, saved.table}, record.json(),
                             s_.recorder.with_journal(nlohmann::json::object()));
    rows = standing.total.rows;
  });
  return rows;
}

TrainResult Outlet::publish(RemoteStore& store, const Standing& standing, TrainResult result) {
  with_best(store, standing, result, [&](ModelWriter& folder, const Description& record) {
    result = s_.publisher.publish(folder, record);
  });
  return result;
}

void Outlet::salvage(RemoteStore& store, const Standing& standing, const TrainResult& result) {
  if (!standing.kept.keep) return;
  with_best(store, standing, result, std::bind_front(&Publisher::salvage, &s_.publisher));
}

void Outlet::with_best(RemoteStore& store, const Standing& standing, TrainResult result,
                       FunctionRef<void(ModelWriter&, const Description&)> use) {
  const Span span(s_.runtime.tracer(), "save");
  result.model = s_.options.out;
  with_folder(kLockPatienceFactor * s_.options.peer_timeout, [&](ModelWriter& folder) {
    const std::optional<Kept> kept = take_best(store, standing, folder, true);
    if (!kept) {
      throw InputError(
          "the model of pass {}, the best, is neither on the servers nor in {}. Give --out the "
          "folder "
          "that the job was resumed from.",
          standing.kept.progress.pass + 1, s_.options.out);
    }
    result.kept = *kept;
    result.seconds = std::max(result.seconds, seconds_since(s_.started));
    s_.note_peaks(result);
    Description record = s_.plan->description;
    record.result = result;
    use(folder, record);
  });
}

}  // namespace spate
