#include "spate/io/input/read/order.h"

#include <algorithm>
#include <numeric>
#include <ranges>

#include "spate/base/random.h"
#include "spate/base/units.h"

namespace spate::input {
namespace {

struct Run {
  int64_t first;
  int64_t chunks;
};

// Merges sequences so that each is spread evenly over the result.
template <class T>
class Interleaver {
 public:
  void add(const T& item, int64_t place, int64_t count, double phase) {
    keyed_.emplace_back((static_cast<double>(place) + phase) / static_cast<double>(count), item);
  }

  void append_to(std::vector<T>& out) {
    std::ranges::stable_sort(keyed_, {}, &Keyed::first);
    for (const Keyed& keyed : keyed_) out.push_back(keyed.second);
  }

 private:
  using Keyed = std::pair<double, T>;
  std::vector<Keyed> keyed_;
};

// A plain shuffle would leave a window of a file sorted by label with too many of one class by
// chance. So the runs are shuffled within strata, and the strata woven together.
std::vector<Run> stratified(std::vector<Run> runs, int64_t strata, Random& random) {
  const int64_t count = std::ssize(runs);
  Interleaver<Run> interleaver;
  for (int64_t stratum = 0; stratum < strata; ++stratum) {
    const std::span members(runs.begin() + count * stratum / strata,
                            runs.begin() + count * (stratum + 1) / strata);
    random.shuffle(members);
    for (int64_t i = 0; i < std::ssize(members); ++i) {
      interleaver.add(members[i], i, std::ssize(members), random.uniform());
    }
  }
  runs.clear();
  interleaver.append_to(runs);
  return runs;
}

// Each chunk once, those of a run in their own order. Any stretch of `window_rows` rows is drawn
// from all parts of the input, as far as the runs allow.
std::vector<int64_t> shuffled_chunks(std::span<const Entry> entries, int64_t window_rows,
                                     uint64_t seed) {
  std::vector<Run> runs;
  int64_t rows = 0;
  for (int64_t i = 0; i < std::ssize(entries); ++i) {
    if (entries[i].run_start == i) runs.push_back({i, 0});
    ++runs.back().chunks;
    rows += entries[i].extent.rows;
  }
  if (rows == 0) return {};
  const int64_t runs_per_window = std::ssize(runs) / divide_up(rows, window_rows);
  Random random(seed);
  runs = stratified(std::move(runs), std::max(runs_per_window, kOpenRuns), random);

  std::vector<int64_t> chunks;
  for (int64_t first = 0; first < std::ssize(runs); first += kOpenRuns) {
    Interleaver<int64_t> interleaver;
    for (const Run& run :
         std::span(runs).subspan(first, std::min(kOpenRuns, std::ssize(runs) - first))) {
      for (int64_t i = 0; i < run.chunks; ++i) interleaver.add(run.first + i, i, run.chunks, 0.5);
    }
    interleaver.append_to(chunks);
  }
  return chunks;
}

// Gives each rank one stretch of each window, so that it has few runs to read.
void share_in_stretches(std::span<Visit> visits, std::span<const Entry> entries, Part rank) {
  const auto same_window = [](const Visit& a, const Visit& b) { return a.window == b.window; };
  for (const auto window : std::views::chunk_by(visits, same_window)) {
    int64_t rows = 0;
    for (const Visit& visit : window) rows += entries[visit.chunk].extent.rows;
    for (int64_t done = 0; Visit& visit : window) {
      const int64_t here = entries[visit.chunk].extent.rows;
      visit.mine = (done + here / 2) * rank.count / rows == rank.index;
      done += here;
    }
  }
}

// For batches that follow the input's order, which would leave all but one stretch idle.
void share_in_turn(std::span<Visit> visits, Part rank) {
  for (int64_t i = 0; Visit& visit : visits) visit.mine = rank.takes(i++);
}

}  // namespace

std::vector<Visit> plan_visits(std::span<const Entry> entries, std::span<const int64_t> chunks,
                               int64_t window_rows) {
  int64_t rows = 0;
  for (const int64_t chunk : chunks) rows += entries[chunk].extent.rows;
  if (rows == 0) return {};
  const int64_t even_rows = divide_up(rows, divide_up(rows, window_rows));

  std::vector<Visit> visits;
  int64_t done = 0;
  int64_t window = 0;
  for (const int64_t chunk : chunks) {
    if (done >= (window + 1) * even_rows) ++window;
    done += entries[chunk].extent.rows;
    visits.push_back({chunk, window});
  }
  std::ranges::sort(visits, {}, [](const Visit& v) { return std::pair(v.window, v.chunk); });
  done = 0;
  for (Visit& visit : visits) {
    done += entries[visit.chunk].extent.rows;
    visit.progress = static_cast<double>(done) / static_cast<double>(rows);
  }
  return visits;
}

std::vector<Visit> plan_pass(std::span<const Entry> entries, int64_t window_rows,
                             std::optional<uint64_t> seed, Part rank, int64_t trial_rows) {
  std::vector<int64_t> chunks(entries.size());
  std::ranges::iota(chunks, 0);
  if (seed) chunks = shuffled_chunks(entries, window_rows, *seed);
  std::erase_if(chunks, [&](int64_t chunk) { return entries[chunk].extent.rows == 0; });
  if (trial_rows > 0) {
    size_t end = 0;
    while (end < chunks.size() && trial_rows > 0) trial_rows -= entries[chunks[end++]].extent.rows;
    chunks.resize(end);
  }
  std::vector<Visit> visits = plan_visits(entries, chunks, window_rows);
  seed ? share_in_stretches(visits, entries, rank) : share_in_turn(visits, rank);
  return visits;
}

}  // namespace spate::input
