// Reads batches of whole groups from a file that has a record for each group. A pass takes the
// pages in a random order, and mixes the groups of a window of them.

#pragma once

#include <memory>
#include <optional>
#include <vector>

#include "spate/data/reader.h"
#include "spate/io/input/groups/record_file.h"

namespace spate::input {

// What makes the batches of a window.
class GroupBatcher {
 public:
  virtual ~GroupBatcher() = default;

  // Takes a window's records, which stay valid until the next call, and says how many batches they
  // make. All that is random in those follows from the seed.
  virtual int64_t plan(std::span<const Packed> records, uint64_t seed) = 0;
  // This rank's part of one.
  virtual Batch batch(int64_t index) = 0;
};

class GroupReader final : public Reader {
 public:
  GroupReader(std::shared_ptr<const RecordFile> groups, std::unique_ptr<GroupBatcher> batcher,
              uint64_t seed, bool shuffle, std::stop_token stop)
      : groups_(std::move(groups)),
        batcher_(std::move(batcher)),
        seed_(seed),
        shuffle_(shuffle),
        stop_(std::move(stop)) {}

  void start(Position from) override;
  std::optional<Batch> next() override;

 private:
  int64_t windows() const;
  void load_window();

  std::shared_ptr<const RecordFile> groups_;
  std::unique_ptr<GroupBatcher> batcher_;
  uint64_t seed_;
  bool shuffle_;
  std::stop_token stop_;

  Position position_;
  std::vector<int64_t> pages_;      // in the order of this pass
  std::vector<std::byte> window_;   // that of `position_`,
  std::optional<int64_t> batches_;  // once it is loaded
};

}  // namespace spate::input
