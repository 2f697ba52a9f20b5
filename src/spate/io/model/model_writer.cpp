#include "spate/io/model/model_writer.h"

#include <sys/stat.h>

#include <algorithm>
#include <set>
#include <span>
#include <string>
#include <system_error>
#include <utility>

#include "spate/base/error.h"
#include "spate/base/local_path.h"
#include "spate/base/text.h"
#include "spate/base/units.h"
#include "spate/io/model/draft.h"
#include "spate/io/model/manifest.h"
#include "spate/io/model/own_file.h"

namespace spate {
namespace {

constexpr const char* kLockName = ".spate-lock";
constexpr const char* kDraftName = ".spate-draft";
constexpr const char* kTrialName = ".spate-trial";

// Creates a folder, and removes it again if it is empty at the end.
class MadeFolder {
 public:
  MadeFolder(const std::filesystem::path& path, std::string_view flag) {
    std::error_code error;
    if (std::filesystem::exists(path, error) && !std::filesystem::is_directory(path, error)) {
      throw InputError("{} is a file, and a model is a folder. Give {} another path.",
                       path.string(), flag);
    }
    if (std::filesystem::create_directories(path, error)) {
      made_ = path;
      Folder(path / "..").sync();
    } else if (error) {
      throw InputError("cannot create the folder {}: {}. Give {} another path.", path.string(),
                       error.message(), flag);
    }
  }
  MadeFolder(const MadeFolder&) = delete;
  MadeFolder& operator=(const MadeFolder&) = delete;
  ~MadeFolder() {
    std::error_code not_empty;
    if (!made_.empty()) std::filesystem::remove(made_, not_empty);
  }

 private:
  std::filesystem::path made_;
};

class Lock {
 public:
  Lock(Folder& folder, std::string_view flag) : folder_(folder) {
    try {
      file_ = folder.try_lock(kLockName);
    } catch (const IoError& error) {
      throw InputError("{} Give {} a folder that you can write to.", error.what(), flag);
    }
    if (!file_) {
      throw FolderBusy("another job is writing {}. Wait for it, or give {} another path.",
                       folder.path(), flag);
    }
  }
  Lock(const Lock&) = delete;
  Lock& operator=(const Lock&) = delete;
  ~Lock() { folder_.remove(kLockName); }

 private:
  Folder& folder_;
  std::optional<File> file_;
};

// The right to commit and delete in a folder.
struct Claim {
  Claim(const std::filesystem::path& path, std::string_view flag)
      : made(path, flag), folder(path), lock(folder, flag) {}

  MadeFolder made;
  Folder folder;
  Lock lock;
};

std::unique_ptr<Claim> claim_for(Communicator& ranks, const std::filesystem::path& path,
                                 std::string_view flag) {
  require_local_path(flag, path.native());
  auto claim = ranks.rank().is_first() ? std::make_unique<Claim>(path, flag) : nullptr;
  ranks.barrier();
  if (!is_being_written(path)) {
    throw InputError(
        "{} is not the folder that rank 0 sees. Put --out on a file system that all ranks share.",
        path.string());
  }
  return claim;
}

// A folder without a manifest is fit to use if it is empty, but for what a job that was killed
// before its first commit has left, and what file managers and file systems put there.
Manifest existing_manifest(const Folder& folder, std::string_view flag) {
  if (auto text = read_manifest_text(folder)) {
    try {
      return parse_manifest(std::move(*text), folder.path_of(kManifestName));
    } catch (const InputError& error) {
      throw InputError("{} will not replace {}: {}", flag, folder.path(), error.what());
    }
  }
  for (const std::string& name : folder.names()) {
    if (is_data_file(name) || name.starts_with('.') || name == "lost+found") continue;
    throw InputError(
        "{} holds {} and is not a Spate model, so it was left alone. Give {} a new or empty "
        "folder.",
        folder.path(), quote(name), flag);
  }
  return {};
}

// The same weights score otherwise under another schema, or another negative rate.
bool is_same_model(const Commit& a, const Commit& b) {
  const auto agree_on = [&](const char* key) {
    return a.description.value(key, nlohmann::json()) == b.description.value(key, nlohmann::json());
  };
  return !a.digest().empty() && a.digest() == b.digest() && agree_on("schema") &&
         agree_on("options");
}

// Those of its manifest, less whatever any of these files withholds. Empty if it has no manifest.
std::optional<Permissions> permissions_of_model(const std::filesystem::path& folder,
                                                const std::vector<ModelFile>& files) {
  std::optional<Permissions> strictest = Permissions::of(folder / kManifestName);
  if (!strictest) return std::nullopt;
  for (const ModelFile& file : files) {
    if (const auto its = Permissions::of(folder / file.name)) strictest->mode &= its->mode;
  }
  return strictest;
}

}  // namespace

struct ModelWriter::Session {
  Communicator& ranks;
  std::unique_ptr<Claim> claim;  // the first rank's
  Folder folder;
  TaskPool& pool;
  Manifest committed;
  std::optional<Snapshot> best;
  bool follows_checkpoint = false;  // whether the committed checkpoint is of this run's table
  bool follows_model = false;       // likewise the committed model
  const std::string id = random_tag();
  std::optional<Permissions> inherited;  // for the folder's first commit
  std::function<NamedTensors(Allocator&)> side_tables;
  std::string side_file;  // the last that this writer wrote

  Session(const std::filesystem::path& path, TaskPool& given_pool, Communicator& given_ranks,
          std::string_view flag)
      : ranks(given_ranks),
        claim(claim_for(ranks, path, flag)),
        folder(path),
        pool(given_pool),
        committed(existing_manifest(folder, flag)) {
    sweep();
    try_a_commit(flag);
  }
  Session(const Session&) = delete;
  Session& operator=(const Session&) = delete;
  ~Session() {
    best.reset();
    sweep();
  }

  // A folder that gives a lock may still be full, or unable to sync or rename, as mounts of object
  // stores are. That should not come out only once the training is done.
  void try_a_commit(std::string_view flag) {
    try {
      folder.require_writable(kManifestName);
      if (!claim) return;
      const Draft replaced(folder, kTrialName);
      Draft draft(folder, kDraftName);
      draft.file().append(std::as_bytes(std::span("trial")));
      draft.commit(kTrialName);
    } catch (const IoError& error) {
      throw InputError("{} cannot take a model: {} Put that right, or give {} another folder.",
                       folder.path(), error.what(), flag);
    }
  }

  // They are read anew for each change, since a run may outlast a chmod.
  std::optional<Permissions> permissions() const {
    const std::optional<Commit>& held = committed.model ? committed.model : committed.checkpoint;
    return held ? permissions_of_model(folder.path(), held->files()) : inherited;
  }

  // Whether the change succeeds or not, the files that nothing refers to afterwards go.
  void change(FunctionRef<void()> action) {
    folder.set_permissions(permissions());
    try {
      action();
    } catch (...) {
      sweep();
      throw;
    }
    sweep();
  }

  // A run's commits share one.
  std::optional<ModelFile> file_of_side_tables() {
    if (!claim || !side_tables) return std::nullopt;
    if (const std::optional<Commit>& last = follows_model ? committed.model : committed.checkpoint;
        last && last->side_tables && last->side_tables->name == side_file)
      return last->side_tables;
    Allocator allocator;
    const NamedTensors tables = side_tables(allocator);
    if (tables.empty()) return std::nullopt;
    ModelFile file = write_side_tables(folder, tables, pool);
    side_file = file.name;
    return file;
  }

  // The data files have been synced. Their names must be too, before a manifest lists them.
  void commit(Manifest manifest) {
    if (claim) {
      const std::string text = format_manifest(manifest);
      File draft = folder.create(kDraftName);
      draft.append(std::as_bytes(std::span(text)));
      draft.sync();
      folder.sync();
      folder.rename(kDraftName, kManifestName);
    }
    committed = std::move(manifest);
    follows_checkpoint = committed.checkpoint.has_value();
    if (claim) folder.sync();
  }

  // Before a commit, so that no crash leaves them beside another model.
  void remove_reports() const {
    report_file(folder.path()).remove();
    metrics_file(folder.path()).remove();
  }

  std::vector<std::string> unlisted_files() const {
    std::set<std::string> listed;
    const auto keep = [&](const auto& holder) {
      if (!holder) return;
      for (const ModelFile& file : holder->files()) listed.insert(file.name);
    };
    keep(committed.model);
    keep(committed.checkpoint);
    keep(committed.previous);
    keep(best);
    std::vector<std::string> names = folder.names();
    std::erase_if(names, [&](const std::string& name) {
      return name != kDraftName && (!is_data_file(name) || listed.contains(name));
    });
    return names;
  }

  void sweep() noexcept {
    if (!claim) return;
    try {
      const std::vector<std::string> names = unlisted_files();
      // Were the last rename not on the disk, a loss of power would bring back a list of these.
      if (!names.empty()) folder.sync();
      for (const std::string& name : names) folder.remove(name);
    } catch (const std::exception&) {
      return;  // they only take up room, until the next sweep
    }
  }
};

ModelWriter::ModelWriter(const std::filesystem::path& folder, TaskPool& pool, Communicator& ranks,
                         std::string_view flag)
    : session_(std::make_unique<Session>(folder, pool, ranks, flag)) {}

ModelWriter::~ModelWriter() = default;

bool ModelWriter::has_model() const { return session_->committed.model.has_value(); }
bool ModelWriter::has_best() const { return session_->best.has_value(); }

void ModelWriter::inherit_privacy(const ModelReader& source) {
  std::optional<Permissions> files = permissions_of_model(source.folder(), source.files());
  const std::optional<Permissions> folder = Permissions::of(source.folder());
  if (!files || !folder) return;
  // The new files have no such folder to keep people out.
  if ((folder->mode & S_IXGRP) == 0) files->mode &= S_IRWXU | S_IRWXO;
  if ((folder->mode & S_IXOTH) == 0) files->mode &= S_IRWXU | S_IRWXG;
  if ((files->mode & S_IROTH) == 0) session_->inherited = std::move(files);
}

void ModelWriter::keep_side_tables(std::function<NamedTensors(Allocator&)> tables) {
  session_->side_tables = std::move(tables);
}

std::optional<ModelReader> ModelWriter::resume() {
  Session& session = *session_;
  if (!session.committed.checkpoint) return std::nullopt;
  ModelReader reader(session.folder.path(), Saved::kCheckpoint);
  // The best snapshot may be published without ever being read.
  reader.verify(session.pool, {}, session.ranks.rank());
  session.best = session.committed.checkpoint->best;
  session.follows_checkpoint = true;
  return reader;
}

void ModelWriter::start_afresh() {
  session_->best.reset();
  session_->follows_checkpoint = session_->follows_model = false;
}

ModelReader ModelWriter::reopen_best() {
  ensure(has_best(), "there is no best snapshot to read");
  session_->follows_checkpoint = false;
  return {session_->folder, *session_->best};
}

void ModelWriter::drop_checkpoint() {
  Session& session = *session_;
  session.best.reset();
  session.change([&] {
    Manifest manifest = session.committed;
    if (!std::exchange(manifest.checkpoint, std::nullopt)) return;
    session.commit(std::move(manifest));
  });
}

void ModelWriter::save_best(const Learnt& learnt, const std::stop_token& stop) {
  Session& session = *session_;
  session.change([&] {
    session.best =
        write_snapshot(session.folder, learnt, nullptr, session.pool, session.ranks, stop);
  });
}

void ModelWriter::commit_checkpoint(const Learnt& learnt, const nlohmann::json& description,
                                    const nlohmann::json& run_state, const std::stop_token& stop) {
  Session& session = *session_;
  session.change([&] {
    const Snapshot* earlier =
        session.follows_checkpoint ? &session.committed.checkpoint->snapshot : nullptr;
    Manifest next = session.committed;
    next.checkpoint = Commit{.description = description,
                             .run_state = run_state,
                             .snapshot = write_snapshot(session.folder, learnt, earlier,
                                                        session.pool, session.ranks, stop),
                             .best = session.best,
                             .side_tables = session.file_of_side_tables()};
    session.commit(std::move(next));
  });
}

void ModelWriter::commit_model(const nlohmann::json& description) {
  Session& session = *session_;
  ensure(has_best(), "a model was committed before a best snapshot was saved");
  Commit model = {.description = description, .snapshot = *session.best};
  Manifest next = session.committed;
  if (next.model && !is_same_model(*next.model, model)) {
    next.previous = std::move(next.model);
    next.rolled_back = false;
  }
  next.model = std::move(model);
  next.checkpoint.reset();
  session.change([&] {
    next.model->side_tables = session.file_of_side_tables();
    session.commit(std::move(next));
  });
}

void ModelWriter::follow_model() {
  ensure(has_model(), "there is no model to follow");
  session_->follows_model = true;
}

void ModelWriter::commit_live_model(const Learnt& learnt, const nlohmann::json& description,
                                    bool replaces) {
  Session& session = *session_;
  session.change([&] {
    Manifest next = session.committed;
    const Snapshot* earlier = session.follows_model ? &next.model->snapshot : nullptr;
    Commit model = {.description = description,
                    .run_state = {{"writer", session.id}},
                    .snapshot = write_snapshot(session.folder, learnt, earlier, session.pool,
                                               session.ranks, {}),
                    .side_tables = session.file_of_side_tables()};
    if (replaces && next.model) {
      next.previous = std::move(next.model);
      next.rolled_back = false;
      session.remove_reports();
    }
    next.model = std::move(model);
    next.checkpoint.reset();
    session.commit(std::move(next));
    session.follows_model = true;
  });
}

bool ModelWriter::roll_back(bool force, const std::stop_token& stop) {
  Session& session = *session_;
  const std::string& path = session.folder.path();
  if (session.committed.rolled_back && !force) {
    throw InputError(
        "{} has already been rolled back. To bring back the model that was withdrawn, add --force.",
        path);
  }
  ModelReader(path, Saved::kPrevious).verify(session.pool, stop);

  Manifest next = session.committed;
  const std::string withdrawn = next.model.value().digest();
  const bool drops_checkpoint =
      next.checkpoint && !withdrawn.empty() && next.checkpoint->base_digest() == withdrawn;
  if (drops_checkpoint) next.checkpoint.reset();
  std::swap(next.model, next.previous);
  next.rolled_back = true;
  session.remove_reports();
  session.change([&] { session.commit(std::move(next)); });
  start_afresh();
  return drops_checkpoint;
}

bool is_being_written(const std::filesystem::path& folder) {
  std::error_code absent;
  return std::filesystem::exists(folder / kLockName, absent);
}

void copy_model(const ModelReader& model, const std::filesystem::path& to, std::string_view flag,
                TaskPool& pool, const std::stop_token& stop) {
  const auto read = [&](const ModelFile& file, uint64_t offset) {
    std::string piece(kMiB, '\0');
    piece.resize(model.read(file, offset, std::as_writable_bytes(std::span(piece))));
    return piece;
  };
  model.verify(pool, stop);
  Allocator allocator;
  ModelWriter writer(to, pool, alone(), flag);
  writer.inherit_privacy(model);
  writer.keep_side_tables(std::bind_front(&ModelReader::side_tables, &model));
  writer.save_best(
      {model.dense(allocator), model.state(allocator), CopiedTable{model.snapshot(), read}}, stop);
  writer.commit_model(model.description());
  // The folder's own are of the model that it holds now.
  const std::optional<ModelReader> held = ModelReader::find(model.folder(), Saved::kModel);
  const bool has_reports = held && held->snapshot().dense == model.snapshot().dense;
  for (const auto file : {report_file, metrics_file})
    has_reports ? file(to).copy_from(file(model.folder())) : file(to).remove();
}

}  // namespace spate
