#include "spate/io/input/read/catalog.h"

#include <algorithm>
#include <ranges>
#include <utility>

#include "spate/base/error.h"
#include "spate/io/input/in_order.h"
#include "spate/io/input/read/prefetcher.h"

namespace spate::input {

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

Chunks Catalog::read(std::vector<Visit> visits, ColumnFilter wanted, OpenRuns* passthrough) const {
  OpenRuns own;
  OpenRuns& runs = passthrough != nullptr ? *passthrough : own;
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

  Prefetcher prefetcher(entries_, sources_, visits);
  for (size_t i = 0; i < visits.size(); ++i) {
    const Visit& visit = visits[i];
    const Entry& entry = entries_[visit.chunk];
    std::optional<Chunk> chunk = Chunk{.rows = entry.extent.rows};
    if (visit.mine) {
      OpenRun& run = runs[entry.run_start];
      chunk = prefetcher.next();
      if (!chunk) chunk = read_on(run, visit.chunk, wanted);
      ensure(chunk && chunk->rows == entry.extent.rows, "a source did not give a surveyed chunk");
      if (--run.visits_left == 0 && passthrough == nullptr) runs.erase(entry.run_start);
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
