// The ways in which a reader goes through the chunks of surveyed input.

#pragma once

#include <functional>
#include <memory>
#include <vector>

#include "spate/io/input/in_order.h"
#include "spate/io/input/read/catalog.h"

namespace spate::input {

// The chunks of a pass, from the start of a window.
using ChunkStream = std::function<Chunks(int64_t pass, int64_t window)>;
using VisitsOfPass = std::function<std::vector<Visit>(int64_t pass)>;

ChunkStream to_end_of_pass(std::shared_ptr<const Catalog> all, ColumnFilter columns,
                           VisitsOfPass plan, CacheShelf cache);

// Each call gives one window. Leases mostly come in order, so the plan and any compressed file are
// kept open between them.
ChunkStream window_by_window(std::shared_ptr<const Catalog> all, ColumnFilter columns,
                             VisitsOfPass plan, CacheShelf cache);

// A rank's stretch of the chosen chunks, in order.
ChunkStream own_stretch(std::shared_ptr<const Catalog> all, ColumnFilter columns,
                        int64_t window_rows, const Communicator& ranks,
                        FunctionRef<bool(int64_t chunk)> chosen, CacheShelf cache = {});

// A look at some columns of surveyed input before training, with the work split among the ranks.
// Every rank makes the same calls.
struct Scan {
  std::shared_ptr<const Catalog> catalog;
  TaskPool& pool;
  Communicator& ranks;

  int64_t chunks() const { return std::ssize(catalog->entries()); }

  // Tasks call find(chunk, records) on this rank's stretch of the chosen chunks, and this thread
  // calls take() on each result, in order.
  template <class Find, class Take>
  void each(FunctionRef<bool(int64_t chunk)> chosen, ColumnFilter columns, Find find,
            Take take) const {
    constexpr int64_t kRowsAtOnce = 32'768;
    std::vector<Chunk> window;
    for (Chunk&& chunk :
         own_stretch(catalog, std::move(columns), kRowsAtOnce, ranks, chosen)(0, 0)) {
      if (!window.emplace_back(std::move(chunk)).ends_window) continue;
      std::vector<std::invoke_result_t<Find, Chunk&, Records&>> found(window.size());
      parallel_for_in_order(pool, std::ssize(window),
                            [&](int64_t i) { found[i] = find(window[i], *window[i].parse()); });
      for (const auto& one : found) take(one);
      window.clear();
    }
  }

  // What find() lists of each chosen chunk, whichever rank read it.
  template <class T, class Find>
  std::vector<T> gather(FunctionRef<bool(int64_t chunk)> chosen, ColumnFilter columns,
                        Find find) const {
    std::vector<T> mine;
    each(chosen, std::move(columns), find,
         [&](const std::vector<T>& found) { mine.insert(mine.end(), found.begin(), found.end()); });
    return share(std::move(mine));
  }

  // The values of all ranks, in their order.
  template <class T>
  std::vector<T> share(std::vector<T> mine) const {
    if (ranks.rank().count == 1) return mine;
    std::vector<T> all;
    ranks.for_each<T>(mine, [&](int /*rank*/, std::span<const T> theirs) {
      all.insert(all.end(), theirs.begin(), theirs.end());
    });
    return all;
  }
};

}  // namespace spate::input
