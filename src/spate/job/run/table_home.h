// Where the table of a synchronous run, or of scoring, is kept: in its processes, or on servers.
//
// Among ranks, each has one and makes the same calls. A rank answers for the keys that it holds,
// and the ranks' usages and digests add up to the table's.

#pragma once

#include <memory>

#include "spate/io/model/snapshot.h"
#include "spate/job/run/run_context.h"

namespace spate {

// A server has gone back to its own checkpoint, so the table lacks some of the run's updates.
class LostUpdates : public PeerError {
  using PeerError::PeerError;
};

class TableHome {
 public:
  struct Best {
    TableToSave table;
    TableUsage usage;
    uint64_t digest = 0;
  };

  virtual ~TableHome() = default;

  virtual Embeddings& rows() = 0;
  // Makes it a new table again.
  virtual void clear() = 0;
  // Only into a new table.
  virtual void load(const ModelReader& saved, const std::stop_token& stop) = 0;
  virtual void begin_pass(int64_t pass) = 0;

  // Between steps. It throws LostUpdates, on every rank, unless the table has had every push.
  virtual void verify() {}

  // What to save now, between steps. These verify it.
  virtual TableToSave checkpoint() = 0;
  virtual Best best(int64_t pass) = 0;

  virtual int64_t bytes_sent() const = 0;
};

// What they are given must outlive them. `table` is of the whole.
std::unique_ptr<TableHome> local_table(TableOptions table, const Options& options,
                                       Runtime& runtime);
std::unique_ptr<TableHome> served_table(RunContext& run);

}  // namespace spate
