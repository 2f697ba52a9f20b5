// A table that is split by key over the ranks, so that its room grows with the cluster.
//
// Every rank makes each call, with its own keys or with none. Only distinct keys, their rows and
// their gradients travel. A key's holder sums what the ranks push, in rank order, and applies it
// once: just as if one process had seen all their rows.

#pragma once

#include <cstddef>
#include <optional>
#include <vector>

#include "spate/base/deduplicator.h"
#include "spate/comm/communicator.h"
#include "spate/comm/wire.h"
#include "spate/embedding/embeddings.h"

namespace spate {

class ShardedEmbeddings : public Embeddings {
 public:
  // `shard` is given the keys that this rank holds. Both must outlive it.
  ShardedEmbeddings(Embeddings& shard, Communicator& ranks, Wire wire = Wire::kFp32)
      : shard_(shard), ranks_(ranks), wire_(wire) {}

  int64_t width() const override { return shard_.width(); }
  bool has_other_writers() const override { return true; }

  void pull(std::span<const uint64_t> keys, std::span<const uint16_t> spaces,
            std::span<float> rows) override;
  void look_up(std::span<const uint64_t> keys, std::span<float> rows) override;
  Changed push(const KeyCounts& seen, std::span<const float> gradients, int64_t step) override;

  // By this rank to others, without headers.
  int64_t bytes_sent() const { return bytes_sent_; }

 private:
  void route(std::span<const uint64_t> keys);
  std::byte* outgoing(size_t record_size, size_t records);
  void swap(size_t record_size, std::span<const int64_t> out, std::span<const int64_t> in);
  void ask(std::span<const uint64_t> keys, std::span<const uint16_t> spaces);
  void answer(Wire wire, std::span<float> rows);

  Embeddings& shard_;
  Communicator& ranks_;
  Wire wire_;
  int64_t bytes_sent_ = 0;

  // Scratch memory, kept between calls.
  std::vector<int64_t> to_each_;    // how many of this rank's keys each holds
  std::vector<int64_t> from_each_;  // how many of each one's keys this rank holds
  std::vector<uint32_t> places_;    // of this rank's keys, once sorted by holder
  std::vector<std::byte> out_, in_;
  std::vector<uint64_t> keys_;  // that came in
  std::vector<uint16_t> spaces_;
  std::vector<float> values_, shows_, clicks_;
  std::vector<int32_t> positions_;
  Deduplicator deduplicator_;
};

// A rank's view of the whole table: its own rows if it is alone, and otherwise sharded over all.
class WholeTable {
 public:
  WholeTable(Embeddings& own, Communicator& ranks, Wire wire = Wire::kFp32) : own_(own) {
    if (ranks.rank().count > 1) sharded_.emplace(own, ranks, wire);
  }

  Embeddings& rows() { return sharded_ ? *sharded_ : own_; }
  int64_t bytes_sent() const { return sharded_ ? sharded_->bytes_sent() : 0; }

 private:
  Embeddings& own_;
  std::optional<ShardedEmbeddings> sharded_;
};

}  // namespace spate
