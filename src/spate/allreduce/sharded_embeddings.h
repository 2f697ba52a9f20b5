// A table that is split by key over the ranks, so that its room grows with the cluster.
//
// Every rank makes each call, those of RoutedKeys too, with its own keys or with none. Only
// distinct keys, their rows and their gradients travel. A key's holder sums what the ranks push, in
// rank order, and applies it once: just as if one process had seen all their rows.
//
// Keys depend on the input alone, so if every rank has an accelerator, the next step's are routed
// while it finishes this one. Rows have to wait for the push, since any rank may have changed any
// of them. Without NCCL the host first carries the dense gradients, so routing overlaps only the
// end of the step.

#pragma once

#include <memory>
#include <optional>
#include <vector>

#include "spate/allreduce/key_route.h"

namespace spate {

class ShardedEmbeddings : public Embeddings {
 public:
  // `shard` is given the keys that this rank holds. It, the ranks and the pool must outlive this.
  ShardedEmbeddings(Embeddings& shard, Communicator& ranks, TaskPool& pool, Wire wire = Wire::kFp32)
      : shard_(shard), transport_{ranks, pool}, wire_(wire) {}

  int64_t width() const override { return shard_.width(); }
  bool has_other_writers() const override { return true; }

  void pull(std::span<const uint64_t> keys, std::span<const uint16_t> spaces,
            std::span<float> rows) override;
  void look_up(std::span<const uint64_t> keys, std::span<float> rows) override;
  Changed push(const KeyCounts& seen, std::span<const float> gradients, int64_t step) override;
  std::unique_ptr<RoutedKeys> route(const KeyCounts& seen) override;

  // By this rank to others, without headers.
  int64_t bytes_sent() const { return transport_.bytes_sent; }

 private:
  class Routed;

  Embeddings& shard_;
  Transport transport_;
  Wire wire_;

  // Memory that is kept between calls.
  std::vector<std::shared_ptr<KeyRoute>> routes_;  // each shared with the Routed that is using it
  std::vector<float> held_values_;
};

// A rank's view of the whole table: its own rows if it is alone, and otherwise sharded over all.
class WholeTable {
 public:
  WholeTable(Embeddings& own, Communicator& ranks, TaskPool& pool, Wire wire = Wire::kFp32)
      : own_(own) {
    if (ranks.rank().count > 1) sharded_.emplace(own, ranks, pool, wire);
  }

  Embeddings& rows() { return sharded_ ? *sharded_ : own_; }
  int64_t bytes_sent() const { return sharded_ ? sharded_->bytes_sent() : 0; }

 private:
  Embeddings& own_;
  std::optional<ShardedEmbeddings> sharded_;
};

}  // namespace spate
