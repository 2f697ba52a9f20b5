// Writes or copies a model folder, so that a crash at any moment leaves its last commit whole.
//
// The folder holds a finished model, a checkpoint, or both. A checkpoint never touches the finished
// model, which stays as it was until commit_model(). A call that throws (IoError on a full disk,
// Interrupted if stopped) leaves no files behind, and the writer can be used again.
//
// Among ranks, each has a writer of the same folder and makes the same calls, with its own part of
// the table. The first holds the lock and commits.
//
// For one thread at a time. The pool and the communicator must outlive it.

#pragma once

#include <nlohmann/json_fwd.hpp>

#include <filesystem>
#include <functional>
#include <memory>
#include <optional>
#include <stop_token>
#include <string_view>

#include "spate/base/error.h"
#include "spate/base/task_pool.h"
#include "spate/comm/communicator.h"
#include "spate/io/model/model_reader.h"
#include "spate/io/model/snapshot.h"

namespace spate {

// Another job holds the folder's lock.
class FolderBusy : public InputError {
  using InputError::InputError;
};

class ModelWriter {
 public:
  // Creates the folder and locks it. Throws FolderBusy if another job is writing it, and InputError
  // if the path holds something other than a Spate model that this version understands, or could
  // not take a commit. Messages call the path `flag`.
  ModelWriter(const std::filesystem::path& folder, TaskPool& pool, Communicator& ranks = alone(),
              std::string_view flag = "--out");
  // Deletes what was not committed, and the folder if this writer made it and committed nothing.
  ~ModelWriter();

  bool has_model() const;

  // New files take the permissions of the model that the folder holds. While it holds none, they
  // take those of `source`, which they derive from, unless everyone may read that.
  void inherit_privacy(const ModelReader& source);

  // Gives the side tables of all that it commits from now on, which may be none. They are asked for
  // only when they have to be written, so every call must give the same.
  void keep_side_tables(std::function<NamedTensors(Allocator&)> tables);

  // The folder's checkpoint, if it has one. The writer carries on from it: its best snapshot is the
  // best so far, and the next checkpoint is a delta, so the run's table must be loaded from it.
  std::optional<ModelReader> resume();

  // The next checkpoint is of another table, and has no best snapshot.
  void start_afresh();

  // Writes the snapshot that commit_model() will publish, in place of any earlier one.
  void save_best(const Learnt& learnt, const std::stop_token& stop = {});
  bool has_best() const;
  // That snapshot. A run may go back to it, so the next checkpoint is whole.
  ModelReader reopen_best();

  // Saves and commits the run as it stands, together with the best snapshot so far. It writes only
  // what changed since the last checkpoint, so every call must pass the same table. The checkpoint
  // of a run that is being stopped must not be given the token that stopped it.
  void commit_checkpoint(const Learnt& learnt, const nlohmann::json& description,
                         const nlohmann::json& run_state, const std::stop_token& stop = {});

  // Gives up the run, so that its checkpoint does not stand in the way of the next.
  void drop_checkpoint();

  // Makes the best snapshot the finished model, and clears the checkpoint. The model that it
  // replaces becomes the previous one, unless the two are the same. It waits for no other rank, so
  // it works after one has failed.
  void commit_model(const nlohmann::json& description);

  // For a live run, which commits models and no checkpoints. Each has only the rows that changed
  // since the last, so every call must pass the same table. With `replaces`, the model that the
  // folder held becomes the previous one, and its report and metrics go.
  //
  // The run state has a `writer`, which tells a reader that two models are of one table.
  void commit_live_model(const Learnt& learnt, const nlohmann::json& description, bool replaces);
  // Before that, if the table was loaded from the folder's own model: the first is a delta too.
  void follow_model();

  // Verifies the previous model, and exchanges it with the finished one. That one's report and
  // metrics go, and so does a checkpoint that continues it; it returns whether there was one.
  // Throws InputError if there is no sound previous model or, unless forced, if a rollback withdrew
  // it.
  bool roll_back(bool force, const std::stop_token& stop = {});

 private:
  struct Session;
  std::unique_ptr<Session> session_;
};

// Whether a job holds the folder's lock, or was killed while it did.
bool is_being_written(const std::filesystem::path& folder);

// Copies a finished model, with its report and metrics, to another folder.
//
// It is a save like any other: `to` may be new, empty or an earlier model, which stays until the
// copy is whole. Messages call that path `flag`.
void copy_model(const ModelReader& model, const std::filesystem::path& to, std::string_view flag,
                TaskPool& pool, const std::stop_token& stop = {});

}  // namespace spate
