// One look at every row of a dataset, in order. Every rank reads them all.

#pragma once

#include <string_view>
#include <vector>

#include "spate/io/input/in_order.h"
#include "spate/io/input/read/window_reader.h"

namespace spate::input {

// It must not outlive its dataset.
struct RowScan {
  static constexpr int64_t kRowsAtOnce = 32 * kChunkRows;
  static constexpr int64_t kBytesAtOnce = 32 * kMiB;

  std::function<Chunks(const std::vector<std::string>& columns)> chunks;
  const Reading& reading;
  Services services;

  // Tasks call find(chunk, records), which adds its bad rows to the records' faults. This thread
  // counts those, and calls take() on each result, in order.
  template <class Find, class Take>
  void each(const std::vector<std::string>& columns, Find find, Take take) const {
    struct Found {
      std::invoke_result_t<Find, const Chunk&, Records&> result;
      Faults faults;
      std::string first_fault;
    };
    std::vector<Chunk> window;
    const auto work_through = [&] {
      throw_if_stopped(services.stop);
      std::vector<Found> found(window.size());
      parallel_for_in_order(services.pool, std::ssize(window), [&](int64_t i) {
        const std::unique_ptr<Records> records = window[i].parse();
        found[i].result = find(window[i], *records);
        found[i].faults = records->faults;
        if (records->faults.count() > 0)
          found[i].first_fault = records->where(records->faults.first());
      });
      for (size_t i = 0; i < window.size(); ++i) {
        services.bad_rows.add(window[i].index, found[i].faults, found[i].first_fault);
        take(found[i].result);
      }
      window.clear();
    };
    int64_t bytes = 0;
    for (Chunk&& chunk : chunks(columns)) {
      bytes += chunk.bytes;
      if (!window.emplace_back(std::move(chunk)).ends_window && bytes < kBytesAtOnce) continue;
      work_through();
      bytes = 0;
    }
    work_through();
  }
};

// The one ID in each row of a column. A row that has several becomes bad.
class SingleIds {
 public:
  // `role` is as for Header::require().
  SingleIds(Records& records, const SchemaColumn& column, std::string_view role);

  // As id_text(). It lives as long as this and the records do.
  std::string_view text(int64_t row) const { return id_text(cells_.single(row)); }
  uint64_t key(int64_t row) const { return keys_[row]; }
  bool is_missing(int64_t row) const { return keys_[row] == missing_; }

 private:
  Cells cells_;
  std::vector<uint64_t> keys_;
  uint64_t missing_;
};

// The key that a column gives a value.
uint64_t key_in(const SchemaColumn& column, std::string_view text);

}  // namespace spate::input
