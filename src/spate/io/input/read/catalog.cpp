#include "spate/io/input/read/catalog.h"

#include <algorithm>
#include <cstdint>
#include <deque>
#include <memory>
#include <optional>
#include <ranges>
#include <span>
#include <utility>
#include <vector>

#include "spate/base/error.h"
#include "spate/base/units.h"
#include "spate/io/input/files/download.h"
#include "spate/io/input/in_order.h"
#include "spate/io/input/read/order.h"

namespace spate::input {
namespace {

// Has remote chunks downloaded before their turn. The chunks of a shuffled pass are scattered, so
// it hides their latency by asking for many at once. Neighbours share a request.
class Prefetcher {
 public:
  // The entries and their sources must outlive it.
  Prefetcher(std::span<const Entry> entries, std::span<const std::shared_ptr<Source>> sources,
             std::span<const Visit> visits);

  // Called once for each visit that is this rank's, in order. Gives nothing if the chunk's source
  // does not prefetch.
  std::optional<Chunk> next();

 private:
  // Takes the next chunk that has not been asked for, and the neighbours that fit in its request.
  std::vector<Extent> coalesce();

  std::span<const std::shared_ptr<Source>> sources_;
  std::vector<const Entry*> order_;
  size_t given_ = 0;
  size_t requested_ = 0;
  std::deque<std::optional<Chunk>> ahead_;  // those from `given_` to `requested_`
  int64_t bytes_ahead_ = 0;
};

constexpr int64_t kPrefetchBytes = 32 * kMiB;

bool is_right_after(const Entry& entry, const Entry& before) {
  return entry.file == before.file &&
         entry.extent.offset == before.extent.offset + before.extent.bytes;
}

Prefetcher::Prefetcher(std::span<const Entry> entries,
                       std::span<const std::shared_ptr<Source>> sources,
                       std::span<const Visit> visits)
    : sources_(sources) {
  for (const Visit& visit : visits) {
    if (visit.mine) order_.push_back(&entries[visit.chunk]);
  }
}

std::optional<Chunk> Prefetcher::next() {
  while (requested_ < order_.size() && (ahead_.empty() || bytes_ahead_ < kPrefetchBytes)) {
    Source& source = *sources_[order_[requested_]->file];
    const std::vector<Extent> extents = coalesce();
    for (Chunk& chunk : source.prefetch(extents)) ahead_.emplace_back(std::move(chunk));
    ahead_.resize(requested_ - given_);
    for (const Extent& extent : extents) bytes_ahead_ += extent.bytes;
  }
  bytes_ahead_ -= order_[given_++]->extent.bytes;
  std::optional<Chunk> chunk = std::move(ahead_.front());
  ahead_.pop_front();
  return chunk;
}

std::vector<Extent> Prefetcher::coalesce() {
  std::vector<Extent> extents = {order_[requested_++]->extent};
  while (requested_ < order_.size() &&
         is_right_after(*order_[requested_], *order_[requested_ - 1]) &&
         order_[requested_]->extent.offset - extents.front().offset < kDownloadBytes) {
    extents.push_back(order_[requested_++]->extent);
  }
  return extents;
}

}  // namespace

Catalog::Catalog(std::span<const SurveyedFile> files) {
  for (const SurveyedFile& file : files) {
    for (const Extent& extent : file.survey.extents) {
      entries_.push_back({extent, std::ssize(sources_), rows_,
                          extent.starts_run ? std::ssize(entries_) : entries_.back().run_start});
      rows_ += extent.rows;
    }
    sources_.push_back(file.source);
  }
}

std::vector<Extent> Catalog::run_from(int64_t start) const {
  std::vector<Extent> run;
  for (int64_t i = start; i < std::ssize(entries_) && entries_[i].run_start == start; ++i)
    run.push_back(entries_[i].extent);
  return run;
}

std::optional<Chunk> Catalog::read_on(OpenRun& run, int64_t index,
                                      const ColumnFilter& wanted) const {
  const Entry& entry = entries_[index];
  if (!run.cursor) {
    run.cursor.emplace(sources_[entry.file]->read_run(run_from(entry.run_start), wanted));
  }
  std::optional<Chunk> chunk;
  for (; entry.run_start + run.chunks_read <= index; ++run.chunks_read) chunk = run.cursor->next();
  return chunk;
}

int64_t Catalog::longest_run_rows() const {
  return std::ranges::max(entries_ | std::views::transform([&](const Entry& entry) {
                            return entry.first_row + entry.extent.rows -
                                   entries_[entry.run_start].first_row;
                          }));
}

Chunks Catalog::read(std::vector<Visit> visits, ColumnFilter wanted, CacheShelf cache,
                     OpenRuns* kept) const {
  OpenRuns own;
  OpenRuns& runs = kept != nullptr ? *kept : own;
  OpenRuns earlier = std::exchange(runs, {});
  for (const Visit& visit : visits) {
    if (!visit.mine) continue;
    const int64_t start = entries_[visit.chunk].run_start;
    if (auto open = earlier.extract(start);
        open && start + open.mapped().chunks_read <= visit.chunk) {
      open.mapped().visits_left = 0;
      runs.insert(std::move(open));
    }
    ++runs[start].visits_left;
  }
  earlier.clear();

  std::vector<Visit> uncached = visits;
  for (Visit& visit : uncached) visit.mine = visit.mine && !cache.find(visit.chunk);
  Prefetcher prefetcher(entries_, sources_, uncached);
  for (size_t i = 0; i < visits.size(); ++i) {
    const Visit& visit = visits[i];
    const Entry& entry = entries_[visit.chunk];
    std::optional<Chunk> chunk = Chunk{.rows = entry.extent.rows};
    if (visit.mine) {
      OpenRun& run = runs[entry.run_start];
      // The cache may have been emptied since.
      chunk->cached = uncached[i].mine ? nullptr : cache.find(visit.chunk);
      if (!chunk->cached) chunk = uncached[i].mine ? prefetcher.next() : std::nullopt;
      if (!chunk) chunk = read_on(run, visit.chunk, wanted);
      ensure(chunk && chunk->rows == entry.extent.rows, "a source did not give a surveyed chunk");
      if (--run.visits_left == 0 && kept == nullptr) runs.erase(entry.run_start);
    }

    chunk->index = visit.chunk;
    chunk->first_row = entry.first_row;
    chunk->progress = visit.progress;
    chunk->ends_window = i + 1 == visits.size() || visits[i + 1].window != visit.window;
    co_yield *std::move(chunk);
  }
}

std::vector<Chunk> Catalog::sample(const ColumnFilter& wanted, SampleSize size,
                                   TaskPool& pool) const {
  const int64_t all = std::ssize(entries_);
  int64_t bytes = 1;
  for (const Entry& entry : entries_) bytes += entry.extent.bytes;
  // Many small files make small chunks, so more of them are needed.
  const int64_t by_rows = divide_up(size.rows * all, rows());
  const int64_t by_bytes = size.bytes * all / bytes;
  // Encoded columns may stand for far more than a survey can see. One chunk tells, before many
  // threads have each decoded one.
  constexpr int64_t kLeeway = 8;
  const int64_t decoded = ChunkCursor(read({{0}}, wanted)).next()->bytes;
  const int64_t by_memory =
      std::max<int64_t>(1, kLeeway * size.bytes / std::max<int64_t>(decoded, 1));
  const int64_t count =
      std::min({all, by_memory, std::max<int64_t>(4, std::min(by_rows, by_bytes))});

  std::vector<std::vector<Visit>> by_run;
  for (int64_t i = 0; i < count; ++i) {
    const int64_t chunk = i * (all - 1) / std::max<int64_t>(1, count - 1);
    if (i == 0 || by_run.back().back().chunk < entries_[chunk].run_start) by_run.emplace_back();
    by_run.back().push_back({chunk});
  }
  std::vector<std::vector<Chunk>> found(by_run.size());
  parallel_for_in_order(pool, std::ssize(by_run), [&](int64_t i) {
    for (Chunk&& chunk : read(by_run[i], wanted)) found[i].push_back(std::move(chunk));
  });
  std::vector<Chunk> chunks;
  std::ranges::move(found | std::views::join, std::back_inserter(chunks));
  return chunks;
}

}  // namespace spate::input
