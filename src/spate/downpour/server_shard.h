// What one server holds of a model: its part of the table and its dense tables, with the table and
// the optimiser of a local run.
//
// It trusts no caller. Sizes or values that make no sense are an InputError, and gradients that are
// not finite are Diverged; either way nothing has changed. Thread-safe.

#pragma once

#include <condition_variable>
#include <deque>
#include <map>
#include <mutex>
#include <optional>

#include "spate/downpour/dense_layout.h"
#include "spate/downpour/receipts.h"
#include "spate/embedding/table.h"
#include "spate/nn/optimizer.h"

namespace spate {

// The server is saving. Ask again.
class Busy : public Error {
  using Error::Error;
};

struct ShardOptions {
  TableOptions table;
  OptimizerOptions optimizer;
  DenseCut dense;  // of this server's tables alone
};

// Tells one push from all others. A sender numbers its pushes to each server from 1, and sends the
// next only when this one has been answered. So a gap is of pushes that a restart has lost.
struct Stamp {
  uint64_t sender = 0;
  uint64_t sequence = 0;
  int64_t pass = 0;
  bool final = false;  // the pass is over held-out rows, which are new as those of the first were
};

class ServerShard {
 public:
  // The name of a dense table's weights. Those of its moments add the optimiser's suffixes.
  static constexpr const char* kValues = "values";
  // What a dense table's tensor is called in a saved state.
  static std::string dense_name(int table, std::string_view name);

  // What it has learnt but for the table, at the moment when a Pause began.
  struct State {
    NamedTensors dense;
    NamedTensors rest;
    int64_t changes = 0;
    Receipts receipts;  // also in `rest`
  };

  // Keeps pushes and loads waiting, so that the state and the table are saved as of one moment.
  // Pulls go on. There may be one at a time.
  class Pause {
   public:
    explicit Pause(ServerShard& shard);
    Pause(const Pause&) = delete;
    Pause& operator=(const Pause&) = delete;
    ~Pause();

    State state() const;

   private:
    ServerShard& shard_;
  };

  // `compute` is on the CPU, and for this shard alone. Past `most_bytes`, it refuses to grow.
  ServerShard(const ShardOptions& options, const Compute& compute, TaskPool& pool,
              size_t most_bytes);

  const ShardOptions& options() const { return options_; }
  Table& table() { return table_; }

  void pull(std::span<const uint64_t> keys, std::span<const uint16_t> spaces, std::span<float> rows,
            int64_t pass = 0);
  void look_up(std::span<const uint64_t> keys, std::span<float> rows);
  // Returns how many updates the table has had.
  int64_t pull_dense(int table, std::span<float> values);

  // These drop a push that has been applied before, or whose pass is closed. During a long Pause
  // they throw Busy.
  //
  // Without a `step`, the shard counts the steps itself, by the pushes that end one.
  Changed push(const Stamp& stamp, const KeyCounts& seen, std::span<const float> gradients,
               std::optional<int64_t> step, bool ends_step);
  // Returns how many updates the table had had before.
  int64_t push_dense(const Stamp& stamp, int table, std::span<const float> gradients,
                     float rate_scale = 1);
  // Whether it has all of a sender's pushes after number `since`, up to `last`. If so, and they are
  // those of a window, it adds that to its receipts.
  bool confirm(const Stamp& last, uint64_t since, std::optional<int64_t> window);
  void close_pass(int64_t pass);

  // The first weights, until it is sealed or pushed to. Of a dense table's tensors, any may be
  // given.
  void load_step(int64_t step);
  void load(Section section, const NamedTensors& piece);
  void load_dense(int table, const NamedTensors& tensors);
  // All has been loaded. Until then it must not be saved: a restart would bring back half a model,
  // and later deltas would miss the other half, whose rows are older than the save.
  void seal();
  bool is_sealed() const;
  // Takes a saved state back, and seals it. The table is restored by itself.
  void restore(const NamedTensors& dense, const NamedTensors& rest);

  // Rises with all that a checkpoint should hold.
  int64_t changes() const;
  // The latest pass that has been pushed to.
  std::optional<int64_t> latest_pass() const;
  int64_t steps() const;
  Receipts receipts() const;

 private:
  struct DenseTable {
    DenseTable(const Compute& compute, const ShardOptions& options);

    Scope root;
    Parameters weights;
    Tensor values;
    Optimizer optimizer;
  };

  struct Sender {
    uint64_t sequence = 0;
    uint64_t whole_since = 0;  // it has every push after this one
    int64_t change = 0;        // its last
  };

  std::unique_lock<std::mutex> wait_for_turn();
  std::unique_lock<std::mutex> wait_to_load();
  bool is_new(const Stamp& stamp) const;
  void record(const Stamp& stamp);
  void check_keys(std::span<const uint64_t> keys, size_t values) const;
  void check_spaces(std::span<const uint16_t> spaces, size_t keys) const;
  void check_room() const;
  DenseTable& dense_table(int table, size_t values);

  const ShardOptions options_;
  const Compute compute_;
  const size_t most_bytes_;
  Table table_;

  mutable std::mutex mutex_;  // held through a push; guards all below but the dense tables
  std::condition_variable resumed_;
  bool paused_ = false;
  bool sealed_ = false;
  std::map<uint64_t, Sender> senders_;
  int64_t changes_ = 0;
  int64_t steps_ = 0;
  int64_t open_from_ = 0;  // the first pass that is not closed
  int64_t latest_pass_ = -1;
  Receipts receipts_;

  mutable std::mutex dense_mutex_;  // taken second
  std::deque<DenseTable> dense_;
};

}  // namespace spate
