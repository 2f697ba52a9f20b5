// A snapshot is the files that hold what a run had learnt at one moment.

#pragma once

#include <cstdint>
#include <functional>
#include <optional>
#include <stop_token>
#include <string>
#include <string_view>
#include <variant>
#include <vector>

#include "spate/base/task_pool.h"
#include "spate/comm/communicator.h"
#include "spate/embedding/table.h"
#include "spate/io/model/file.h"
#include "spate/io/model/model_reader.h"

namespace spate {

// Changes to a table: keys to drop, then rows to set. No key is in two of one list's files, and
// nothing else is promised about how the keys are split, so any number of processes can write them.
struct Layer {
  int64_t entries = 0;  // keys and rows together
  std::vector<ModelFile> evicted;
  std::vector<ModelFile> rows;
  std::optional<int64_t> step;  // the table's last, when it was written, if that is known

  friend bool operator==(const Layer&, const Layer&) = default;
};

struct Snapshot {
  ModelFile dense;
  ModelFile state;
  std::vector<ModelFile> own_states;  // of each rank that has any

  int64_t width = 0;
  int64_t step = 0;
  TableUsage usage;
  std::vector<Layer> layers;  // a whole table, then any deltas
  std::vector<ModelFile> candidates;

  std::vector<ModelFile> files() const;
  // Takes in the files of a table that holds other keys.
  void add_table(const Snapshot& other);
};

// A table that is held elsewhere and has been saved there, so that its files need only be copied.
struct CopiedTable {
  Snapshot saved;  // only its table matters
  // Gives some of a file's bytes, from an offset. Tasks call it side by side.
  std::function<std::string(const ModelFile&, uint64_t offset)> read;
};

using TableToSave = std::variant<std::reference_wrapper<const Table>, CopiedTable>;

// Everything that a run has learnt. The tensors are on the host.
struct Learnt {
  const NamedTensors& dense;
  const NamedTensors& state;  // the optimiser's and the trainer's; prediction does not read it
  TableToSave table;
  // Called once the table may change again, which is before the wait for the disk.
  std::function<void()> thawed;
  // A delta then keeps the candidates of the snapshot that it follows, which may be far larger than
  // it is. A key whose sightings are lost is only admitted later.
  bool stale_candidates = false;
};

// For names that are never used twice, even by writers that know nothing of each other.
std::string random_tag();

// Whether a snapshot's file could have this name. No other file is ever read or deleted.
bool is_data_file(std::string_view name);

// Writes and syncs new files. Given an earlier snapshot of the same table, it adds a delta to that
// one's layers, in place of the last few if they are small, unless it is time to start afresh. If
// it throws, it may leave files behind.
//
// Each rank writes its own table, and all get the snapshot of the whole.
Snapshot write_snapshot(Folder& folder, const Learnt& learnt, const Snapshot* earlier,
                        TaskPool& pool, Communicator& ranks, const std::stop_token& stop);

// Writes and syncs the file of a commit's side tables. If it throws, it may leave that behind.
ModelFile write_side_tables(Folder& folder, const NamedTensors& tables, TaskPool& pool);

}  // namespace spate
