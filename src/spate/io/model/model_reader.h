// Reads a model folder: the finished model, the one that it replaced, or the checkpoint of a run
// that has not finished. The path FOLDER/previous means the replaced model, unless it exists.
//
// A reader takes no lock. It opens every file when it is made, so it goes on seeing that one model
// whatever is committed later. Anything missing, damaged or too new is an InputError that names the
// file, and no data file is parsed before its checksum has been verified. Copies share the open
// files. Thread-safe.

#pragma once

#include <nlohmann/json_fwd.hpp>

#include <chrono>
#include <cstdint>
#include <filesystem>
#include <memory>
#include <optional>
#include <span>
#include <stop_token>
#include <string>
#include <vector>

#include "spate/base/task_pool.h"
#include "spate/embedding/table.h"
#include "spate/tensor/tensor.h"

namespace spate {

class Folder;
struct Snapshot;

enum class Saved {
  kModel,
  kCheckpoint,
  kBest,      // the best snapshot so far, which a checkpoint may hold beside its own
  kPrevious,  // the model that the finished one replaced
};

struct ModelFile {
  std::string name;
  uint64_t bytes = 0;
  uint64_t checksum = 0;
  Part part;  // the rank that wrote it, and so which keys it may hold

  friend bool operator==(const ModelFile&, const ModelFile&) = default;
};

struct PreviousModel {
  std::string digest;
  uint64_t bytes = 0;
  bool withdrawn = false;  // by a rollback, so it is the newer of the two
};

// Whether the path is meant as a model folder, sound or not, rather than as data.
bool is_model_folder(const std::filesystem::path& path);

class ModelReader {
 public:
  explicit ModelReader(const std::filesystem::path& folder, Saved saved = Saved::kModel);
  // Of a snapshot that the folder's writer has yet to commit. It has no description.
  ModelReader(const Folder& folder, const Snapshot& snapshot);
  // Nothing if the folder does not exist, or does not hold that.
  static std::optional<ModelReader> find(const std::filesystem::path& folder, Saved saved);

  // The folder that its files are in.
  const std::filesystem::path& folder() const;
  // What a finished model replaced, as model.json lists it.
  const std::optional<PreviousModel>& previous() const;

  // As they were committed. A finished model has a run state only if it is live.
  const nlohmann::json& description() const;
  const nlohmann::json& run_state() const;

  // These read no data file. The usage is that of the table in training.
  std::string digest() const;
  const TableUsage& table_usage() const;
  std::vector<ModelFile> files() const;
  const Snapshot& snapshot() const;
  const std::optional<ModelFile>& side_table_file() const;
  // When its dense weights were written.
  std::chrono::system_clock::time_point written() const;

  // Unchecked bytes of one of files(), for a copy. Returns how much it filled.
  size_t read(const ModelFile& file, uint64_t offset, std::span<std::byte> into) const;

  // Checks every file against its checksum, or a rank's share of them. The calls below check only
  // the files that they read.
  void verify(TaskPool& pool, const std::stop_token& stop = {}, Part rank = {}) const;

  // Host tensors.
  NamedTensors dense(Allocator& allocator) const;
  // Empty if it has none.
  NamedTensors side_tables(Allocator& allocator) const;
  // With the rank's own tensors, if as many ranks saved it.
  NamedTensors state(Allocator& allocator, Part rank = {}) const;

  // Fills a new table of the saved width, with only the weights if it is not trainable, and
  // only the keys of its part. Throws Interrupted if stopped.
  void load_table(Table& table, Allocator& allocator, TaskPool& pool,
                  const std::stop_token& stop = {}) const;
  // Hands over the pieces that load_table() would restore, for a table that is kept elsewhere.
  // Tasks hand over those of one layer's rows side by side. One that has the layers before
  // `first_layer` needs only the rest.
  using Restore = FunctionRef<void(Section, const NamedTensors&)>;
  void read_table(const TableOptions& table, Restore restore, Allocator& allocator, TaskPool& pool,
                  const std::stop_token& stop = {}, size_t first_layer = 0) const;

 private:
  struct Opened;
  std::shared_ptr<const Opened> opened_;
};

}  // namespace spate
