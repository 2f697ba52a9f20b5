#include "spate/io/input/read/window_reader.h"

#include <algorithm>
#include <cmath>
#include <numeric>

#include "spate/base/error.h"
#include "spate/base/random.h"
#include "spate/io/input/read/column_filter.h"

namespace spate::input {

WindowReader::WindowReader(Route route, Encoder encoder, Services services)
    : route_(std::move(route)), encoder_(std::move(encoder)), services_(std::move(services)) {
  // Even for the lightest model, collating is under half of the work.
  const int threads = services_.pool.threads();
  const int at_once = threads == 1 ? 1 : std::clamp(threads / 2, 2, 32);
  for (int i = 0; i < at_once; ++i) {
    collators_.emplace_back(encoder_.shape(), route_.need, services_.allocator);
  }
}

void WindowReader::start(Position from) {
  collating_.clear();
  current_.reset();
  position_ = from;
  next_ = new_window(from.window);
  cursor_.emplace(route_.chunks(from.pass, from.window));
}

std::optional<Batch> WindowReader::next() {
  throw_if_stopped(services_.stop);
  while (!current_ || position_.batches >= current_->plan->batches()) {
    if (!next_ || !enter_next_window()) return std::nullopt;
  }
  collate_ahead();
  std::deque<Task<Batch>> tasks = std::exchange(collating_, {});  // if one throws, all are dropped
  Batch batch = tasks.front().get();
  tasks.pop_front();
  collating_ = std::move(tasks);
  ++position_.batches;
  ++batches_given_;

  const int64_t batches = current_->plan->batches();
  const auto share_at = [&](int64_t index) {
    return static_cast<double>(index) / static_cast<double>(batches);
  };
  batch.next =
      position_.batches < batches ? position_ : Position{position_.pass, position_.window + 1};
  batch.progress = std::lerp(progress_before_, current_->progress, share_at(position_.batches));

  // Reading keeps a little ahead of collating, so the next window is ready as this one ends, and
  // the pool's queue stays short.
  const double dealt = share_at(position_.batches + std::ssize(collating_));
  read_ahead(static_cast<int64_t>(std::ceil(dealt * static_cast<double>(current_->blocks.size()))) +
             2 * services_.pool.threads());
  return batch;
}

std::unique_ptr<WindowReader::Window> WindowReader::new_window(int64_t number) const {
  auto window = std::make_unique<Window>();
  if (route_.shuffle_seed) window->seed = hash_of(*route_.shuffle_seed, position_.pass, number);
  return window;
}

WindowReader::Parsed WindowReader::parse(const Chunk& chunk) const {
  throw_if_stopped(services_.stop);
  if (chunk.cached)
    return {chunk.cached->block, {.chunk = chunk.index, .first_fault = chunk.cached->first_fault}};
  const std::unique_ptr<Records> records = [&] {
    const Span span(services_.tracer, "parse");
    return chunk.parse();
  }();
  const Span span(services_.tracer, "encode");
  std::vector<int32_t> rows(records->rows);
  std::ranges::iota(rows, 0);
  if (route_.select) rows = route_.select(chunk, *records);

  Block block = encoder_.encode(*records, std::move(rows));
  if (route_.clamps) route_.clamps->apply(block);
  if (route_.inspect) route_.inspect(*records->header);
  About about{.chunk = chunk.index, .header = records->header};
  if (block.faults.count() > 0) about.first_fault = records->where(block.faults.first());
  route_.cache.offer(chunk.index, block, about.first_fault);
  const auto keep = route_.scoring ? passthrough_columns : passthrough_texts;
  if (!route_.keep.empty()) about.passthrough = keep(*records, route_.keep);
  std::ranges::copy_if(route_.keep, std::back_inserter(about.absent),
                       [&](const std::string& name) { return !records->has(name); });
  return {std::move(block), std::move(about)};
}

// Submits this rank's chunks of the next window until that many are waiting.
void WindowReader::read_ahead(int64_t chunks) {
  Window& window = *next_;
  while (!window.listed && std::ssize(window.parsing) < chunks) {
    const Span span(services_.tracer, "read chunk");
    std::optional<Chunk> chunk = cursor_ ? cursor_->next() : std::nullopt;
    window.listed = !chunk || chunk->ends_window;
    if (!chunk) return cursor_.reset();
    window.progress = chunk->progress;
    if (!chunk->parse && !chunk->cached) {
      window.slices.push_back({.rows = route_.count(*chunk)});
      continue;
    }
    const size_t slice = window.slices.size();
    window.slices.push_back(
        {.block = static_cast<int32_t>(window.blocks.size() + window.parsing.size())});
    window.parsing.push_back(services_.pool.submit(
        [this, slice, seed = window.seed, waiting = *std::move(chunk)]() mutable {
          // The text is moved out, to be freed as soon as it is encoded.
          auto [block, about] = parse(std::exchange(waiting, {}));
          const Span shuffling(services_.tracer, "shuffle");
          about.order = dealing_order(std::ssize(block.rows), slice, seed);
          return Parsed(std::move(block), std::move(about));
        }));
  }
}

// Waits for the next of a window's blocks. Returns false if there is none, or it failed.
bool WindowReader::take_block(Window& window) {
  if (window.error || window.parsing.empty()) return false;
  try {
    auto [block, about] = window.parsing.front().get();
    window.parsing.pop_front();
    window.about.push_back(std::move(about));
    window.blocks.push_back(std::move(block));
  } catch (...) {
    window.error = std::current_exception();
  }
  return !window.error;
}

void WindowReader::plan(Window& window) const {
  for (ChunkSlice& slice : window.slices) {
    if (slice.block) slice.rows = std::ssize(window.blocks[*slice.block].rows);
  }
  window.plan = plan_batches(window.slices, route_.batch_size, window.seed);
}

// Returns whether the next window has a plan. It waits for nothing, and tells of no fault.
bool WindowReader::plan_next_if_parsed() {
  Window& window = *next_;
  if (window.plan) return true;
  if (!window.listed || window.error || !std::ranges::all_of(window.parsing, &Task<Parsed>::ready))
    return false;
  while (take_block(window)) {
  }
  if (!window.error) plan(window);
  return window.plan.has_value();
}

// Faults come out here, in the order of the chunks, however far the tasks have got.
bool WindowReader::enter_next_window() {
  if (current_) {
    position_ = {position_.pass, position_.window + 1};
    current_.reset();
  }
  route_.cache.heed_memory();
  Window& window = *next_;
  for (size_t i = 0;; ++i) {
    read_ahead(2 * services_.pool.threads());
    if (i == window.blocks.size() && !take_block(window)) break;
    const About& about = window.about[i];
    services_.bad_rows.add(about.chunk, window.blocks[i].faults, about.first_fault);
    if (!first_passthrough_) first_passthrough_ = about.passthrough;
    if (about.passthrough) check_same_types(first_passthrough_, about.passthrough);
  }
  if (window.error) std::rethrow_exception(window.error);
  if (window.slices.empty()) return false;
  if (!window.plan) plan(window);

  // Windows are of about one size. The rates follow the progress, so it may not depend on where the
  // reader was started.
  const auto before = static_cast<double>(position_.window);
  progress_before_ = window.progress * before / (before + 1);
  current_ = std::exchange(next_, new_window(position_.window + 1));
  if (position_.window == 0 && !window.about.empty()) require_passthrough_columns();
  return true;
}

// Where rows name their own columns, a mistyped name would give a column of empty cells.
void WindowReader::require_passthrough_columns() const {
  for (const std::string& name : route_.keep) {
    const auto lacks_it = [&](const About& about) {
      return std::ranges::contains(about.absent, name);
    };
    if (!any_of_names(route_.known)(name) && std::ranges::all_of(current_->about, lacks_it))
      current_->about.front().header->require(name, "in its first rows");
  }
}

// Gives each idle collator the next batch, of this window or the one after it.
void WindowReader::collate_ahead() {
  while (collating_.size() < collators_.size()) {
    const Window* window = current_.get();
    int64_t index = position_.batches + std::ssize(collating_);
    if (index >= window->plan->batches()) {
      index -= window->plan->batches();
      window = next_.get();
      if (!plan_next_if_parsed() || index >= window->plan->batches()) return;
    }
    Collator& collator = collators_[(batches_given_ + collating_.size()) % collators_.size()];
    collating_.push_back(services_.pool.submit(
        [this, window, index, &collator] { return collate(*window, index, collator); }));
  }
}

// Bad rows are dealt like any other, since a rank cannot know those of another's chunks.
Batch WindowReader::collate(const Window& window, int64_t index, Collator& collator) const {
  const Span span(services_.tracer, "collate");
  const std::vector<Block>& blocks = window.blocks;
  const std::vector<About>& about = window.about;
  std::vector<RowPlace> rows;
  for (const auto [block, first, end] : window.plan->batch(index)) {
    for (int32_t at = first; at < end; ++at) rows.push_back({block, about[block].order[at]});
  }
  const auto is_bad = [&](RowPlace place) { return blocks[place.block].is_bad(place.row); };
  std::vector<RowPlace> good;
  good.reserve(rows.size());
  std::ranges::remove_copy_if(rows, std::back_inserter(good), is_bad);
  Batch batch = collator.collate(blocks, good);
  batch.bad_rows = std::ssize(rows) - batch.rows;
  if (route_.latest) {
    for (const auto [block, row] : good)
      batch.latest.push_back(route_.latest->of(about[block].chunk)[blocks[block].rows[row]]);
  }
  if (!route_.scoring && route_.keep.empty()) return batch;

  Origin& origin = batch.origin;
  std::vector<PassthroughRows> passthrough;
  for (const RowPlace place : rows) {
    origin.skipped.push_back(is_bad(place));
    if (passthrough.empty() || place.row == 0)
      passthrough.push_back({about[place.block].passthrough, place.row});
    ++passthrough.back().count;
  }
  if (!route_.keep.empty()) origin.passthrough = join_passthrough(passthrough);
  return batch;
}

}  // namespace spate::input
