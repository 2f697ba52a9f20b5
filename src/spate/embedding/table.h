// The growing table: one row of weights for each 64-bit key, with no vocabulary and no set size.
//
// What it holds is a function of the options and the pushes alone. It does not depend on the number
// of threads, or on whether the table was saved and restored on the way.
//
//   Table table({.dim = 16, .max_bytes = 4 * kGiB}, allocator, pool);
//   table.pull(keys, spaces, rows);  // distinct keys; width() floats for each
//   table.push({keys, spaces, shows, clicks}, gradients, step);
//
// Thread-safe: a push or a restore runs alone, and everything else runs side by side. The allocator
// and the pool must outlive it.

#pragma once

#include <atomic>
#include <cstddef>
#include <cstdint>
#include <optional>
#include <shared_mutex>
#include <span>
#include <vector>

#include "spate/base/function_ref.h"
#include "spate/base/task_pool.h"
#include "spate/embedding/embeddings.h"
#include "spate/embedding/table_options.h"
#include "spate/tensor/tensor.h"

namespace spate {

class Shard;
struct Positions;
struct Push;

struct TableUsage {
  int64_t rows = 0;
  size_t bytes = 0;  // everything: rows, index, candidates and the record of evictions
  std::vector<int64_t> rows_by_space;  // ends at the last namespace that has rows

  int64_t rows_in(size_t space) const;
  size_t bytes_in(size_t space) const;  // its share of `bytes`, by rows

  TableUsage& operator+=(const TableUsage& other);
};

// The kinds of piece in which a table travels. A piece is host tensors with equally many rows.
enum class Section {
  kRows,        // key, space, weights [n, width], accumulator, shows, clicks, step
  kEvicted,     // key
  kCandidates,  // key, count
};

class Table final : public Embeddings {
 public:
  class Frozen;
  class Planner;

  // Throws InputError for options out of range.
  Table(TableOptions options, Allocator& allocator, TaskPool& pool);
  ~Table() override;

  const TableOptions& options() const { return options_; }
  int64_t width() const override { return options_.width(); }
  Table* local_table() override { return this; }

  // A key that has yet to reach its namespace's min_count reads as zeros.
  void pull(std::span<const uint64_t> keys, std::span<const uint16_t> spaces,
            std::span<float> rows) override {
    pull(keys, spaces, rows, pass_);
  }
  // The same in a given pass, whichever has begun.
  void pull(std::span<const uint64_t> keys, std::span<const uint16_t> spaces, std::span<float> rows,
            int64_t pass) const;
  void look_up(std::span<const uint64_t> keys, std::span<float> rows) override;
  // The same, but it leaves alone the rows of keys that it lacks.
  void overlay(std::span<const uint64_t> keys, std::span<float> rows) const;
  // A step earlier than last_step() counts as last_step().
  Changed push(const KeyCounts& seen, std::span<const float> gradients, int64_t step) override {
    return push_piece(seen, gradients, step, true);
  }
  // Some of a step's keys. Nothing is evicted before its last piece, so the result is that of one
  // push.
  Changed push_piece(const KeyCounts& seen, std::span<const float> gradients, int64_t step,
                     bool last);

  // Whether sightings count towards min_count. Turn it off after the first pass, which would
  // otherwise be counted twice. It starts on and is not saved.
  void count_sightings(bool counting);
  // How often the run has already pushed the rows of input that follow, which a table with counts
  // has to know. It starts at 0 and is not saved.
  void begin_pass(int64_t pass) { pass_ = pass; }

  int64_t last_step() const;
  int64_t rows() const { return usage().rows; }
  size_t bytes() const { return usage().bytes; }
  TableUsage usage() const;
  // A hash of the keys and weights, whatever their order.
  uint64_t digest() const;
  // In no order. `visit` must not call the table.
  void for_each_key(FunctionRef<void(uint64_t)> visit) const;

  // To restore, give a new table the saved last_step() and then the pieces, however they were cut:
  // the whole save's rows, each delta's evicted keys and then its rows, and the newest candidates.
  // A table that is not trainable needs only key, space and weights, and keeps every row; any other
  // holds its cap as it goes. Throws InputError for what no table of this width can have saved.
  void restore_step(int64_t step);
  void restore(Section section, const NamedTensors& piece);

 private:
  void read(std::span<const uint64_t> keys, std::span<float> rows,
            std::optional<int64_t> training_pass,
            FunctionRef<void(size_t, std::span<float>)> fill_missing) const;
  TableUsage usage_unlocked() const;
  void ensure_on_host() const;
  Push begin_push(const KeyCounts& seen, int64_t step, bool last);
  // In parallel, with each shard's number and its share of the keys.
  void for_each_shard(const KeyCounts& seen, FunctionRef<void(int64_t, Positions)> visit);

  const TableOptions options_;
  Allocator& allocator_;
  TaskPool& pool_;

  mutable std::shared_mutex mutex_;
  std::vector<Shard> shards_;
  int64_t step_ = 0;
  int64_t ended_step_ = 0;  // the last one whose last piece has come
  bool counting_ = true;
  bool on_device_ = false;  // a Planner has sent rows there
  std::atomic<int64_t> pass_ = 0;
  std::vector<uint32_t> positions_;  // scratch for push
};

// Holds a table still, so that it can be saved from many threads. Pushes wait until it is gone; the
// thread that made it must destroy it, and until then must not call the table or wait for a Task.
class Table::Frozen {
 public:
  explicit Frozen(const Table& table);

  int64_t last_step() const { return table_.step_; }
  TableUsage usage() const { return table_.usage_unlocked(); }

  // Whether a delta can be taken against a save that had this last_step(). The table remembers
  // evicted keys only while they are few beside its rows.
  bool has_changes_since(int64_t step) const;

  // How many rows the pieces of a section hold, over all parts.
  int64_t count(Section section, std::optional<int64_t> since) const;

  // Hands over a part of a section, in one or more pieces of about 1 MiB, each valid during the
  // call only. With `since`, rows and evicted keys are a delta: what changed in that step or later.
  void save(Section section, std::optional<int64_t> since, Part part,
            FunctionRef<void(const NamedTensors&)> take) const;

 private:
  const Table& table_;
  std::shared_lock<std::shared_mutex> lock_;
};

}  // namespace spate
