// Where a table that is being trained is made, loaded, saved and let go: in the job's processes, or
// on servers.
//
// Among ranks, each has one and makes the same calls. A rank answers for the keys that it holds,
// and the ranks' usages and digests add up to the table's.
//
// An asynchronous worker makes and loads its table here too. It closes passes and releases the job
// through RemoteStore, since those belong to the job, which outlives it, and take in the dense
// weights as well.

#pragma once

#include <memory>
#include <optional>
#include <stop_token>

#include "spate/io/model/model_reader.h"
#include "spate/io/model/snapshot.h"
#include "spate/job/run/runtime.h"
#include "spate/rpc/remote_store.h"
#include "spate/rpc/remote_table.h"

namespace spate {

// A server has gone back to its own checkpoint, so the table lacks some of the run's updates.
class LostUpdates : public PeerError {
  using PeerError::PeerError;
};

// It begins as a new table.
class TableStore {
 public:
  struct Best {
    TableToSave table;
    TableUsage usage;
    uint64_t digest = 0;
  };

  virtual ~TableStore() = default;

  // The same throughout its life.
  virtual Embeddings& rows() = 0;
  // Makes it a new table again.
  virtual void clear() = 0;
  // Only into a new table.
  virtual void load(const ModelReader& saved, const std::stop_token& stop) = 0;
  // After any load, and before the pushes of that pass.
  virtual void begin_pass(int64_t pass) = 0;

  // Between steps. It throws LostUpdates, on every rank, unless the table has had every push.
  virtual void verify() {}
  // What to save now, between steps. These verify it.
  virtual TableToSave checkpoint() = 0;
  virtual Best best(int64_t pass) = 0;
  virtual int64_t bytes_sent() const = 0;

  // These are for one process. The last two take all of the table into its memory.
  virtual int64_t size() = 0;
  virtual void read(FunctionRef<void(const Table&)> visit) = 0;
  virtual void replace(std::unique_ptr<Table> whole) = 0;
};

// The job under which servers hold a table.
struct ServerJob {
  std::shared_ptr<Servers> servers;
  RemoteStore::Claim claim;
  // Whether others share the job that `servers` is set to, so that it outlasts the store. Otherwise
  // the store makes a job up, and releases it.
  bool shared = false;
  RemoteTable::Steps steps = RemoteTable::Steps::kServers;
  OptimizerOptions optimizer;
  const DenseLayout* dense = nullptr;  // if they are to hold the dense weights too
};

// `table` is of the whole. The runtime must outlive the store.
std::unique_ptr<TableStore> open_table_store(TableOptions table, Wire wire, Runtime& runtime,
                                             std::optional<ServerJob> job = {});

}  // namespace spate
