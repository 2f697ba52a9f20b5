#include "spate/io/input/read/chunk_streams.h"

#include <algorithm>

namespace spate::input {

ChunkStream to_end_of_pass(std::shared_ptr<const Catalog> all, ColumnFilter columns,
                           VisitsOfPass plan, CacheShelf cache) {
  return [all = std::move(all), columns = std::move(columns), plan = std::move(plan),
          cache = std::move(cache)](int64_t pass, int64_t window) {
    std::vector<Visit> visits = plan(pass);
    std::erase_if(visits, [&](const Visit& visit) { return visit.window < window; });
    return all->read(std::move(visits), columns, cache);
  };
}

ChunkStream window_by_window(std::shared_ptr<const Catalog> all, ColumnFilter columns,
                             VisitsOfPass plan, CacheShelf cache) {
  struct Open {
    std::shared_ptr<const Catalog> all;
    int64_t pass = -1;
    std::vector<Visit> visits;
    Catalog::OpenRuns runs;
  };
  return [open = std::make_shared<Open>(std::move(all)), columns = std::move(columns),
          plan = std::move(plan), cache = std::move(cache)](int64_t pass, int64_t window) {
    if (std::exchange(open->pass, pass) != pass) open->visits = plan(pass);
    const auto visits = std::ranges::equal_range(open->visits, window, {}, &Visit::window);
    return open->all->read({visits.begin(), visits.end()}, columns, cache, &open->runs);
  };
}

ChunkStream own_stretch(std::shared_ptr<const Catalog> all, ColumnFilter columns,
                        int64_t window_rows, const Communicator& ranks,
                        FunctionRef<bool(int64_t chunk)> chosen, CacheShelf cache) {
  const auto entries = all->entries();
  std::vector<int64_t> chunks;
  for (int64_t chunk = 0; chunk < std::ssize(entries); ++chunk) {
    if (chosen(chunk)) chunks.push_back(chunk);
  }
  const auto [rank, count] = ranks.rank();
  const std::span mine(chunks.begin() + std::ssize(chunks) * rank / count,
                       chunks.begin() + std::ssize(chunks) * (rank + 1) / count);
  std::vector<Visit> visits = plan_visits(entries, mine, window_rows);
  return to_end_of_pass(
      std::move(all), std::move(columns),
      [visits = std::move(visits)](int64_t /*pass*/) { return visits; }, std::move(cache));
}

}  // namespace spate::input
