// Puts a model on the servers, has them save it, and fetches what they saved. All of it goes in
// pieces, so the model need not fit in the worker's memory.
//
// A model is fetched as copies of the servers' files. So nothing has to hold a table still over a
// network, and a later checkpoint copies only its deltas.

#pragma once

#include <optional>

#include "spate/downpour/dense_layout.h"
#include "spate/downpour/server_shard.h"
#include "spate/io/model/snapshot.h"
#include "spate/rpc/servers.h"

namespace spate {

// What the servers have saved.
struct Fetched {
  CopiedTable table;   // its files can be read until the next fetch
  NamedTensors dense;  // these two are empty if the servers hold no dense weights
  NamedTensors state;  // the optimiser's and the queue's
  int64_t pass = 0;    // of the best
  uint64_t table_digest = 0;
};

// Thread-safe. All that it is given must outlive it. `layout` is null if the dense weights are not
// on the servers, as in a synchronous job.
class RemoteStore {
 public:
  RemoteStore(Servers& servers, const DenseLayout* layout, Allocator& allocator, TaskPool& pool)
      : servers_(servers), layout_(layout), allocator_(allocator), pool_(pool) {}

  int servers() const { return servers_.count(); }

  // Gives each server an empty part of this table. Its cap is for all of them together. A later
  // `attempt` undoes an earlier one, and the loads that follow are of it.
  struct Claim {
    int64_t attempt = 1;
    bool replace = false;           // an unfinished job
    std::optional<uint64_t> owner;  // an unfinished job of the same one is always replaced
  };
  void create(const TableOptions& table, const OptimizerOptions& optimizer, const Claim& claim);
  void load_table(const ModelReader& model, int64_t attempt, const std::stop_token& stop);
  // `state` has the optimiser's moments, or is empty.
  void load_dense(const NamedTensors& weights, const NamedTensors& state, int64_t attempt);
  // What has been loaded becomes the best, as of that pass, and the servers are empty again.
  void set_aside(int64_t pass, int64_t attempt);

  // Each returns once every server has a checkpoint of all that it held.
  // The first gives the receipts that all of those checkpoints have.
  Receipts save();
  // From then on, the servers drop the pushes of that pass.
  void close_pass(int64_t pass);
  // They also keep the model as their best.
  void keep(int64_t pass);
  // First they go back to their best, which is of `kept_pass`, unless they have done so before.
  // They drop the pushes of passes before `next_pass`.
  void rewind(int64_t kept_pass, int64_t next_pass);

  // Takes checkpoints, the first server's first: so the others have all that its queue shows as
  // done, unless they have lost it. The progress that it gives has been audited against them.
  Fetched fetch_checkpoint();
  // Nothing unless every server's best is of that pass.
  std::optional<Fetched> fetch_best(int64_t pass);

  // Another job may have the servers. It tries once, and only a refusal is an error.
  void release();

 private:
  struct Fetch;

  Servers& servers_;
  const DenseLayout* layout_;
  Allocator& allocator_;
  TaskPool& pool_;
};

}  // namespace spate
