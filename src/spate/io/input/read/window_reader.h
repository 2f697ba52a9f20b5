// The reader behind every method of Dataset. Tasks parse and encode the chunks of the next window
// while others collate the batches of this one, and go straight on to those of the next.

#pragma once

#include <cstdint>
#include <deque>
#include <exception>
#include <functional>
#include <memory>
#include <optional>
#include <span>
#include <stop_token>
#include <string>
#include <utility>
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
#include "spate/io/input/read/input_cache.h"
#include "spate/io/input/read/passthrough_columns.h"

namespace spate::input {

// What one reader reads.
struct Route {
  Collator::Need need = Collator::Need::kKeys;
  bool scoring = false;  // batches have an Origin, and kept columns keep their types
  int64_t batch_size = 1;
  std::optional<uint64_t> shuffle_seed;
  ChunkStream chunks;
  CacheShelf cache;  // that of `chunks`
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
    std::vector<int32_t> order;  // in which its rows are dealt
  };
  using Parsed = std::pair<Block, About>;

  struct Window {
    std::optional<uint64_t> seed;
    std::vector<ChunkSlice> slices;
    bool listed = false;  // all of its chunks are among the slices
    double progress = 0;  // of the pass, at its end

    // A chunk of this rank's is first a task, and then a block.
    std::deque<Task<Parsed>> parsing;
    std::vector<Block> blocks;
    std::vector<About> about;
    std::exception_ptr error;  // of the task after the last block, held until the window's turn

    std::optional<BatchPlan> plan;  // once it has every block
  };

  std::unique_ptr<Window> new_window(int64_t number) const;
  Parsed parse(const Chunk& chunk) const;
  void read_ahead(int64_t chunks);
  static bool take_block(Window& window);
  void plan(Window& window) const;
  bool plan_next_if_parsed();
  bool enter_next_window();  // false if the pass has no more
  void require_passthrough_columns() const;
  void collate_ahead();
  Batch collate(const Window& window, int64_t index, Collator& collator) const;

  const Route route_;
  const Encoder encoder_;
  const Services services_;
  std::vector<Collator> collators_;  // batches take them in turn
  int64_t batches_given_ = 0;
  PassthroughPtr first_passthrough_;

  Position position_;
  double progress_before_ = 0;         // of the pass, at the current window's start
  std::optional<ChunkCursor> cursor_;  // absent once the pass has no more

  // Last, since their tasks use the rest.
  std::unique_ptr<Window> current_;  // null until the first is entered
  std::unique_ptr<Window> next_;
  std::deque<Task<Batch>> collating_;  // the batches from `position_` on
};

}  // namespace spate::input
