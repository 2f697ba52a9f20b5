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
  // Even for the lightest model, collating is under a quarter of the work.
  const int at_once = std::clamp(services_.pool.threads() / 4, 1, 16);
  for (int i = 0; i < at_once; ++i) {
    collators_.emplace_back(encoder_.shape(), route_.purpose == Route::Purpose::kTrain ? Collator::Need::kCounts : Collator::Need::kKeys,
                            services_.allocator);
  }
}

void WindowReader::start(Position from) {
  collating_.clear();
  ahead_.clear();
  slices_ahead_.clear();
  blocks_ahead_ = 0;
  progress_after_ = 0;
  blocks_.clear();
  cursor_.emplace(route_.chunks(from.pass, from.window));
  window_ahead_ = false;
  loaded_ = false;
  position_ = from;
}

std::optional<Batch> WindowReader::next() {
  throw_if_stopped(services_.stop);
  while (!loaded_ || position_.batches >= batch_plan_.batches()) {
    if (loaded_) position_ = {position_.pass, position_.window + 1};
    if (!load_window()) return std::nullopt;
  }
  Batch batch = collate_next();
  ++position_.batches;

  // Reading keeps a little ahead of dealing, so the next window is ready as this one ends, and the
  // pool's queue stays short.
  const double share =
      static_cast<double>(position_.batches) / static_cast<double>(batch_plan_.batches());
  const auto blocks_dealt =
      static_cast<int64_t>(std::ceil(share * static_cast<double>(blocks_.size())));
  read_ahead(blocks_dealt + 2 * services_.pool.threads());

  batch.next = position_.batches < batch_plan_.batches()
                   ? position_
                   : Position{position_.pass, position_.window + 1};
  batch.progress = std::lerp(progress_before_, progress_after_, share);
  return batch;
}

WindowReader::Parsed WindowReader::parse(const Chunk& chunk) const {
  throw_if_stopped(services_.stop);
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
  const auto keep =
      route_.purpose == Route::Purpose::kScore ? passthrough_columns : passthrough_texts;
  if (!route_.keep.empty()) about.passthrough = keep(*records, route_.keep);
  std::ranges::copy_if(route_.keep, std::back_inserter(about.absent),
                       [&](const std::string& name) { return !records->has(name); });
  return {std::move(block), std::move(about)};
}

// Submits this rank's chunks of the next window until that many are waiting.
void WindowReader::read_ahead(int64_t chunks) {
  while (cursor_ && !window_ahead_ && std::ssize(ahead_) < chunks) {
    const Span span(services_.tracer, "read chunk");
    std::optional<Chunk> chunk = cursor_->next();
    if (!chunk) return cursor_.reset();
    window_ahead_ = chunk->ends_window;
    progress_ahead_ = chunk->progress;
    if (!chunk->parse) {
      slices_ahead_.push_back({.rows = route_.count(*chunk)});
      continue;
    }
    slices_ahead_.push_back({.block = blocks_ahead_++});
    // The text is moved out, to be freed as soon as it is encoded.
    ahead_.push_back(services_.pool.submit([this, waiting = *std::move(chunk)]() mutable {
      return parse(std::exchange(waiting, {}));
    }));
  }
}

bool WindowReader::load_window() {
  loaded_ = false;
  blocks_.clear();
  about_.clear();
  const int64_t in_flight = 2 * services_.pool.threads();
  for (read_ahead(in_flight); !ahead_.empty(); read_ahead(in_flight)) {
    Task<Parsed> task = std::move(ahead_.front());
    ahead_.pop_front();
    auto [block, about] = task.get();
    services_.bad_rows.add(about.chunk, block.faults, about.first_fault);
    if (!first_passthrough_) first_passthrough_ = about.passthrough;
    if (about.passthrough) check_same_types(first_passthrough_, about.passthrough);
    blocks_.push_back(std::move(block));
    about_.push_back(std::move(about));
  }
  if (position_.window == 0 && !about_.empty()) require_passthrough_columns();
  std::vector<ChunkSlice> slices = std::exchange(slices_ahead_, {});
  for (ChunkSlice& slice : slices) {
    if (slice.block) slice.rows = std::ssize(blocks_[*slice.block].rows);
  }
  batch_plan_ =
      plan_batches(slices, route_.batch_size, route_.shuffle_seed.transform([&](uint64_t seed) {
        return hash_of(seed, position_.pass, position_.window);
      }));
  // After a start in mid-pass, only the window's end is known.
  const bool follows = progress_after_ > 0 || position_.window == 0;
  progress_before_ = follows ? progress_after_ : progress_ahead_;
  progress_after_ = progress_ahead_;
  blocks_ahead_ = 0;
  window_ahead_ = false;
  loaded_ = true;
  return !slices.empty();
}

// Where rows name their own columns, a mistyped name would give a column of empty cells.
void WindowReader::require_passthrough_columns() const {
  for (const std::string& name : route_.keep) {
    const auto lacks_it = [&](const About& about) {
      return std::ranges::contains(about.absent, name);
    };
    if (!any_of_names(route_.known)(name) && std::ranges::all_of(about_, lacks_it))
      about_.front().header->require(name, "in its first rows");
  }
}

// The other collators work on the batches that follow it in this window.
Batch WindowReader::collate_next() {
  if (collators_.size() == 1)
    return collate(batch_plan_.batch(position_.batches), collators_.front());
  // If it throws, those are dropped too.
  std::deque<Task<Batch>> tasks = std::exchange(collating_, {});
  const int64_t end = std::min(batch_plan_.batches(), position_.batches + std::ssize(collators_));
  for (int64_t i = position_.batches + std::ssize(tasks); i < end; ++i) {
    tasks.push_back(services_.pool.submit(
        [this, i] { return collate(batch_plan_.batch(i), collators_[i % collators_.size()]); }));
  }
  Batch batch = tasks.front().get();
  tasks.pop_front();
  collating_ = std::move(tasks);
  return batch;
}

// Bad rows are dealt like any other, since a rank cannot know those of another's chunks.
Batch WindowReader::collate(std::span<const RowPlace> rows, Collator& collator) const {
  const Span span(services_.tracer, "assemble batch");
  const auto is_bad = [&](RowPlace place) { return blocks_[place.block].is_bad(place.row); };
  std::vector<RowPlace> good;
  good.reserve(rows.size());
  std::ranges::remove_copy_if(rows, std::back_inserter(good), is_bad);
  Batch batch = collator.collate(blocks_, good);
  batch.bad_rows = std::ssize(rows) - batch.rows;
  if (route_.latest) {
    for (const auto [block, row] : good)
      batch.latest.push_back(route_.latest->of(about_[block].chunk)[blocks_[block].rows[row]]);
  }
  if (route_.purpose != Route::Purpose::kScore && route_.keep.empty()) return batch;

  Origin& origin = batch.origin;
  std::vector<PassthroughRows> passthrough;
  for (const RowPlace place : rows) {
    origin.skipped.push_back(is_bad(place));
    if (passthrough.empty() || place.row == 0)
      passthrough.push_back({about_[place.block].passthrough, place.row});
    ++passthrough.back().count;
  }
  if (!route_.keep.empty()) origin.passthrough = join_passthrough(passthrough);
  return batch;
}

}  // namespace spate::input
