// The reader behind every method of Dataset. Tasks parse and encode the chunks of the next window
// while the rows of this one are dealt into batches.

#pragma once

#include <cstdint>
#include <deque>
#include <functional>
#include <optional>
#include <stop_token>
#include <string>
#include <vector>

#include "spate/base/task_pool.h"
#include "spate/base/trace.h"
#include "spate/data/reader.h"
#include "spate/io/input/encode/clamps.h"
#include "spate/io/input/encode/collate.h"
#include "spate/io/input/encode/encoder.h"
#include "spate/io/input/read/bad_rows.h"
#include "spate/io/input/read/batch_plan.h"
#include "spate/io/input/read/chunk_streams.h"
#include "spate/io/input/read/hold_out.h"
#include "spate/io/input/read/passthrough_columns.h"

namespace spate::input {

// What one reader reads.
struct Route {
  enum class Purpose { kTrain, kEvaluate, kScore };

  Purpose purpose = Purpose::kEvaluate;
  int64_t batch_size = 1;
  std::optional<uint64_t> shuffle_seed;
  ChunkStream chunks;
  // Which of a chunk's rows; by default, all. Tasks call it side by side.
  std::function<std::vector<int32_t>(const Chunk&, Records&)> select;
  // How many rows that would be, for a chunk that another rank reads.
  std::function<int64_t(const Chunk&)> count = [](const Chunk& chunk) { return chunk.rows; };
  std::shared_ptr<const Clamps> clamps;  // or null
  std::shared_ptr<const RowSet> latest;  // for Batch::latest, or null
  // Called on each chunk's header, likewise.
  std::function<void(const Header&)> inspect;
  std::vector<std::string> keep;
  std::vector<std::string> known;  // the schema's columns, which may be kept where rows lack them
};

// What the readers of a dataset share.
struct Services {
  Allocator& allocator;
  TaskPool& pool;
  BadRows& bad_rows;
  std::stop_token stop;
  Tracer* tracer;
};

class WindowReader final : public Reader {
 public:
  WindowReader(Route route, Encoder encoder, Services services);

  void start(Position from) override;
  // A batch never spans two windows, so the last of a window may be short. So may one that
  // had bad rows, and a rank's part of a batch may be empty.
  std::optional<Batch> next() override;

 private:
  // What is known of a block besides its rows.
  struct About {
    int64_t chunk = 0;
    std::string first_fault;  // where it is
    PassthroughPtr passthrough;
    std::vector<std::string> absent;  // of the kept columns
    std::shared_ptr<const Header> header;
  };
  using Parsed = std::pair<Block, About>;

  Parsed parse(const Chunk& chunk) const;
  void read_ahead(int64_t chunks);
  bool load_window();  // false if the pass has no more
  void require_passthrough_columns() const;
  Batch collate_next();
  Batch collate(std::span<const RowPlace> rows, Collator& collator) const;

  const Route route_;
  const Encoder encoder_;
  const Services services_;
  std::vector<Collator> collators_;
  PassthroughPtr first_passthrough_;

  Position position_;
  bool loaded_ = false;
  std::vector<Block> blocks_;
  std::vector<About> about_;
  BatchPlan batch_plan_;
  double progress_before_ = 0;  // of the pass, at this window's start
  double progress_after_ = 0;

  std::optional<ChunkCursor> cursor_;  // absent once the pass has no more
  bool window_ahead_ = false;          // all of the next window has been submitted
  std::vector<ChunkSlice> slices_ahead_;
  int32_t blocks_ahead_ = 0;
  double progress_ahead_ = 0;

  // Last, since the tasks use the rest.
  std::deque<Task<Parsed>> ahead_;
  std::deque<Task<Batch>> collating_;
};

}  // namespace spate::input
