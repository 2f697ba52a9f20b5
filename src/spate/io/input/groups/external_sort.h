// Sorts more records than memory holds: in runs, which wait on disk and are then merged.

#pragma once

#include <cstdint>
#include <optional>
#include <stop_token>
#include <vector>

#include "spate/io/input/groups/record_file.h"

namespace spate::input {

struct SortKey {
  uint64_t group = 0;
  double time = 0;
  uint64_t order = 0;

  friend auto operator<=>(const SortKey&, const SortKey&) = default;
};

// Records of equal keys keep their order.
class ExternalSort {
 public:
  explicit ExternalSort(std::stop_token stop = {}, size_t run_bytes = 32 * kMiB)
      : stop_(std::move(stop)), run_bytes_(run_bytes) {}

  void add(const SortKey& key, Packed record = {});
  // Once, after all are added. Each record is valid during its call only.
  void drain(FunctionRef<void(const SortKey&, Packed)> visit);

 private:
  struct Waiting {
    SortKey key;
    size_t start = 0;
  };
  class RunCursor;

  void sort_run(FunctionRef<void(const SortKey&, Packed)> visit);
  void spill();

  std::stop_token stop_;
  size_t run_bytes_;
  std::vector<Waiting> waiting_;
  Packer records_;
  std::optional<RecordFile> runs_;
  std::vector<int64_t> run_ends_;  // in pages
};

}  // namespace spate::input
