#include "spate/io/model/model_reader.h"

#include <algorithm>
#include <atomic>
#include <map>
#include <optional>
#include <span>
#include <utility>

#include "spate/base/error.h"
#include "spate/base/text.h"
#include "spate/base/units.h"
#include "spate/io/model/checksum.h"
#include "spate/io/model/manifest.h"
#include "spate/io/model/tensor_file.h"

namespace spate {
namespace {

// An open file of a snapshot. Thread-safe.
class DataFile {
 public:
  DataFile(File file, const ModelFile& listed) : file_(std::move(file)), listed_(listed) {
    if (const uint64_t bytes = file_.size(); bytes != listed.bytes) {
      throw_damaged(file_.path(), fmt::format("it has {} bytes, not {}", bytes, listed.bytes));
    }
  }

  void verify(const std::stop_token& stop) const {
    if (verified_) return;
    Checksum checksum;
    std::vector<std::byte> block(256 * kKiB);
    for (uint64_t offset = 0; offset < listed_.bytes; offset += block.size()) {
      throw_if_stopped(stop);
      checksum.add(std::span(block).first(file_.read(offset, block)));
    }
    if (checksum.value() != listed_.checksum) throw_damaged(file_.path(), "its checksum is wrong");
    verified_ = true;
  }

  void read(Layout layout, Allocator& allocator, const std::stop_token& stop,
            TakePiece take) const {
    verify(stop);
    try {
      read_tensors(file_, layout, allocator, [&](const NamedTensors& piece) {
        throw_if_stopped(stop);
        take(piece);
      });
    } catch (const InputError& error) {
      throw_damaged(file_.path(), error.what());
    }
  }

  const File& file() const { return file_; }

  NamedTensors read_whole(Allocator& allocator) const {
    NamedTensors tensors;
    read(Layout::kWhole, allocator, {}, [&](const NamedTensors& piece) { tensors = piece; });
    return tensors;
  }

 private:
  File file_;
  ModelFile listed_;
  mutable std::atomic<bool> verified_ = false;
};

bool holds_model_files(const std::filesystem::path& path) {
  std::error_code not_a_folder;
  return std::ranges::any_of(std::filesystem::directory_iterator(path, not_a_folder),
                             [](const std::filesystem::directory_entry& entry) {
                               const std::string name = entry.path().filename();
                               return name == kManifestName || is_data_file(name);
                             });
}

// What a path leads to.
struct Location {
  std::filesystem::path folder;
  Saved saved;
};

Location locate_model(const std::filesystem::path& path, Saved saved) {
  const std::filesystem::path named = path.has_filename() ? path : path.parent_path();
  std::error_code absent;
  if (saved == Saved::kModel && named.filename() == "previous" && !exists(named, absent)) {
    const std::filesystem::path folder = named.has_parent_path() ? named.parent_path() : ".";
    if (holds_model_files(folder)) return {folder, Saved::kPrevious};
  }
  return {path, saved};
}

std::optional<PreviousModel> previous_in(const Manifest& manifest) {
  if (!manifest.previous) return std::nullopt;
  PreviousModel previous = {.digest = manifest.previous->digest(),
                            .withdrawn = manifest.rolled_back};
  for (const ModelFile& file : manifest.previous->files()) previous.bytes += file.bytes;
  return previous;
}

std::string manifest_text(const Folder& folder) {
  if (auto text = read_manifest_text(folder)) return std::move(*text);
  throw InputError(
      "{} holds no model: {} is missing. Give the folder that a finished `spate train` wrote.",
      folder.path(), folder.path_of(kManifestName));
}

std::optional<Commit> commit_of(Manifest manifest, Saved saved) {
  if (saved == Saved::kModel) return std::move(manifest.model);
  if (saved == Saved::kPrevious) return std::move(manifest.previous);
  std::optional<Commit>& checkpoint = manifest.checkpoint;
  if (saved == Saved::kCheckpoint || !checkpoint) return std::move(checkpoint);
  if (!checkpoint->best) return std::nullopt;
  checkpoint->snapshot = *std::exchange(checkpoint->best, std::nullopt);
  return std::move(checkpoint);
}

Commit choose(Manifest manifest, Saved saved, const Folder& folder) {
  if (auto commit = commit_of(std::move(manifest), saved)) return *std::move(commit);
  if (saved == Saved::kPrevious) {
    throw InputError("{} holds no previous model. It keeps one once a run has replaced its model.",
                     folder.path());
  }
  if (saved != Saved::kModel) throw InputError("{} holds no checkpoint", folder.path());
  throw InputError(
      "{} holds only the checkpoint of a run that has not finished. Let it finish, or if it has "
      "stopped, run the same `spate train` with --resume.",
      folder.path());
}

}  // namespace

struct ModelReader::Opened {
  std::filesystem::path folder_path;
  std::string manifest_path;
  Commit commit;
  std::optional<PreviousModel> previous;
  std::map<std::string, DataFile> files;

  // Returns the name of the first file that is missing.
  std::optional<std::string> open_files(const Folder& folder) {
    files.clear();
    for (const ModelFile& listed : commit.files()) {
      std::optional<File> file = folder.open(listed.name);
      if (!file) return listed.name;
      files.try_emplace(listed.name, std::move(*file), listed);
    }
    return std::nullopt;
  }

  Opened(const Folder& folder, const Snapshot& snapshot)
      : folder_path(folder.path()),
        manifest_path(folder.path_of(kManifestName)),
        commit{.snapshot = snapshot} {
    if (const std::optional<std::string> missing = open_files(folder))
      throw_damaged(folder.path(), fmt::format("{} is missing", folder.path_of(*missing)));
  }

  // A file goes missing when a writer commits, and then model.json has changed too.
  explicit Opened(const Location& location)
      : folder_path(location.folder), manifest_path(folder_path / kManifestName) {
    const Folder folder(folder_path);
    std::string text = manifest_text(folder);
    while (true) {
      Manifest manifest = parse_manifest(text, manifest_path);
      if (location.saved == Saved::kModel) previous = previous_in(manifest);
      commit = choose(std::move(manifest), location.saved, folder);
      const std::optional<std::string> missing = open_files(folder);
      if (!missing) return;
      std::string latest = manifest_text(folder);
      if (latest == text) {
        throw_damaged(folder.path(), fmt::format("{} is missing", folder.path_of(*missing)));
      }
      text = std::move(latest);
    }
  }
};

bool is_model_folder(const std::filesystem::path& path) {
  return holds_model_files(locate_model(path, Saved::kModel).folder);
}

ModelReader::ModelReader(const std::filesystem::path& folder, Saved saved)
    : opened_(std::make_shared<Opened>(locate_model(folder, saved))) {}

ModelReader::ModelReader(const Folder& folder, const Snapshot& snapshot)
    : opened_(std::make_shared<Opened>(folder, snapshot)) {}

std::optional<ModelReader> ModelReader::find(const std::filesystem::path& folder, Saved saved) {
  const Location location = locate_model(folder, saved);
  if (!holds_model_files(location.folder)) return std::nullopt;
  const Folder opened(location.folder);
  std::optional<std::string> text = read_manifest_text(opened);
  if (!text ||
      !commit_of(parse_manifest(*std::move(text), opened.path_of(kManifestName)), location.saved)) {
    return std::nullopt;
  }
  return ModelReader(location.folder, location.saved);
}

const std::filesystem::path& ModelReader::folder() const { return opened_->folder_path; }
const std::optional<PreviousModel>& ModelReader::previous() const { return opened_->previous; }
const nlohmann::json& ModelReader::description() const { return opened_->commit.description; }
const nlohmann::json& ModelReader::run_state() const { return opened_->commit.run_state; }
std::string ModelReader::digest() const { return opened_->commit.digest(); }
const TableUsage& ModelReader::table_usage() const { return opened_->commit.snapshot.usage; }
std::vector<ModelFile> ModelReader::files() const { return opened_->commit.files(); }
const Snapshot& ModelReader::snapshot() const { return opened_->commit.snapshot; }

const std::optional<ModelFile>& ModelReader::side_table_file() const {
  return opened_->commit.side_tables;
}

std::chrono::system_clock::time_point ModelReader::written() const {
  return opened_->files.at(snapshot().dense.name).file().modified();
}

size_t ModelReader::read(const ModelFile& file, uint64_t offset, std::span<std::byte> into) const {
  return opened_->files.at(file.name).file().read(offset, into);
}

void ModelReader::verify(TaskPool& pool, const std::stop_token& stop, Part rank) const {
  const std::vector<ModelFile> all = files();
  pool.parallel_for(std::ssize(all), [&](int64_t index) {
    if (rank.takes(index)) opened_->files.at(all[index].name).verify(stop);
  });
}

NamedTensors ModelReader::dense(Allocator& allocator) const {
  return opened_->files.at(opened_->commit.snapshot.dense.name).read_whole(allocator);
}

NamedTensors ModelReader::side_tables(Allocator& allocator) const {
  const std::optional<ModelFile>& file = opened_->commit.side_tables;
  return file ? opened_->files.at(file->name).read_whole(allocator) : NamedTensors();
}

NamedTensors ModelReader::state(Allocator& allocator, Part rank) const {
  const Snapshot& snapshot = opened_->commit.snapshot;
  NamedTensors state = opened_->files.at(snapshot.state.name).read_whole(allocator);
  for (const ModelFile& file : snapshot.own_states) {
    if (file.part == rank) state.merge(opened_->files.at(file.name).read_whole(allocator));
  }
  return state;
}

void ModelReader::read_table(const TableOptions& table, Restore restore, Allocator& allocator,
                             TaskPool& pool, const std::stop_token& stop,
                             size_t first_layer) const {
  const Snapshot& snapshot = opened_->commit.snapshot;
  const auto load = [&](Section section, const ModelFile& listed) {
    if (!listed.part.overlaps(table.part)) return;
    opened_->files.at(listed.name)
        .read(Layout::kPieces, allocator, stop,
              [&](const NamedTensors& piece) { restore(section, piece); });
  };
  for (const Layer& layer : std::span(snapshot.layers).subspan(first_layer)) {
    for (const ModelFile& file : layer.evicted) load(Section::kEvicted, file);
    pool.parallel_for(std::ssize(layer.rows),
                      [&](int64_t index) { load(Section::kRows, layer.rows[index]); });
  }
  if (table.trainable) {
    // One by one, since their order decides which of them the table forgets first.
    for (const ModelFile& file : snapshot.candidates) load(Section::kCandidates, file);
  }
}

void ModelReader::load_table(Table& table, Allocator& allocator, TaskPool& pool,
                             const std::stop_token& stop) const {
  const Snapshot& snapshot = opened_->commit.snapshot;
  ensure(table.rows() == 0, "a model was loaded into a table that is not new");
  try {
    if (snapshot.width != table.width()) {
      throw InputError("its rows have {} weights, not {}", snapshot.width, table.width());
    }
    table.restore_step(snapshot.step);
  } catch (const InputError& error) {
    throw_damaged(opened_->manifest_path, error.what());
  }

  read_table(
      table.options(),
      [&](Section section, const NamedTensors& piece) { table.restore(section, piece); }, allocator,
      pool, stop);

  // A table with a cap may have had to drop some.
  if (table.options().max_bytes == 0 && table.options().part.count == 1 &&
      table.rows() != snapshot.usage.rows) {
    throw_damaged(opened_->manifest_path,
                  fmt::format("its files hold {} rows, not {}", format_count(table.rows()),
                              format_count(snapshot.usage.rows)));
  }
}

}  // namespace spate
