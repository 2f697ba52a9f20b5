#include "spate/inference/folder_watcher.h"

#include <malloc.h>
#include <sys/stat.h>

#include <future>
#include <thread>

#include "spate/base/trace.h"
#include "spate/inference/scheduling.h"
#include "spate/io/model/manifest.h"
#include "spate/io/model/model_writer.h"

namespace spate::serving {

// MODEL/previous is listed in the model.json of MODEL.
std::string FolderWatcher::version_on_disk() const {
  const std::filesystem::path folder = std::filesystem::absolute(service_.slot().folder());
  struct stat status = {};
  if (stat((folder / kManifestName).c_str(), &status) != 0 &&
      stat((folder / ".." / kManifestName).lexically_normal().c_str(), &status) != 0)
    return "";
  return fmt::format("{} {} {}.{}", status.st_ino, status.st_size, status.st_ctim.tv_sec,
                     status.st_ctim.tv_nsec);
}

void FolderWatcher::take_up(const std::stop_token& stop) {
  ModelSlot& slot = service_.slot();
  const Clock::time_point started = Clock::now();
  if (!slot.current() && is_being_written(slot.folder()) &&
      !ModelReader::find(slot.folder(), Saved::kModel))
    return;
  const ModelSlot::Change change = slot.take_up(ModelReader(slot.folder()), stop);
  if (change == ModelSlot::Change::kNone) return;

  const bool whole = change == ModelSlot::Change::kLoaded;
  if (whole) malloc_trim(0);
  service_.metrics().count_model(whole ? "loaded" : "updated");
  const auto model = slot.current();
  log_(fmt::format("Serving {}: {} in {:.3f} s, with {}", model->digest(),
                   whole ? "loaded" : "updated in place", seconds_since(started),
                   counted(model->card().result.kept.table_rows, "embedding")));
}

void FolderWatcher::load_first(const std::stop_token& stop) {
  seen_ = version_on_disk();
  take_up(stop);
  if (!service_.slot().current())
    notify_(fmt::format("{} holds no model yet, so the server waits for one",
                        service_.slot().folder()));
}

// On a thread of its own, since the caller's could not be made less nice again.
void FolderWatcher::follow(const std::stop_token& stop) {
  std::async(std::launch::async, [&] {
    schedule_for_loading();
    keep_looking(stop);
  }).get();
  std::unreachable();
}

// A model that is refused is tried again, since its files may still be arriving.
void FolderWatcher::keep_looking(const std::stop_token& stop) {
  using namespace std::chrono_literals;
  std::string fault;
  std::optional<Clock::time_point> retry_at;
  for (;; std::this_thread::sleep_for(20ms)) {
    throw_if_stopped(stop);
    const Clock::time_point now = Clock::now();
    const std::string version = version_on_disk();
    if (std::exchange(seen_, version) == version && !(retry_at && now >= *retry_at)) continue;
    try {
      take_up(stop);
      retry_at.reset();
      fault.clear();
    } catch (const Interrupted&) {
      throw;
    } catch (const std::exception& error) {
      retry_at = now + std::max<Clock::duration>(500ms, 10 * (Clock::now() - now));
      if (std::exchange(fault, error.what()) == error.what()) continue;
      service_.metrics().count_model("refused");
      const auto kept = service_.slot().current();
      notify_(fmt::format("refused the folder's model{}: {}",
                          kept ? fmt::format(", and still serving {}", kept->digest()) : "",
                          fault));
    }
  }
}

}  // namespace spate::serving
