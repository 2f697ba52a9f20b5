// A model's figures for each value of a column, in bounded memory however many values it has.

#pragma once

#include <cstdint>
#include <string>
#include <string_view>
#include <unordered_map>
#include <vector>

#include "spate/assess/findings.h"

namespace spate {

// The first rows wait until it is known which values are the commonest among them. Those get
// slices, as do later values while there is room, and all others share one. So every slice has all
// the rows of its value. A slice takes at most 6 MiB for each label.
class Slicer {
 public:
  struct Limits {
    size_t slices = 64;
    size_t waiting_rows = size_t{1} << 18;
  };

  explicit Slicer(std::vector<Target> targets) : Slicer(std::move(targets), Limits()) {}
  Slicer(std::vector<Target> targets, Limits limits)
      : targets_(std::move(targets)), limits_(limits) {}

  // `row` is of one row.
  void add(std::string_view value, const Outcomes& row);
  std::vector<Slice> finish() &&;

 private:
  struct Value {
    std::string text;
    int64_t waiting_rows = 0;
    Metrics metrics;
  };

  struct Waiting {
    std::vector<uint64_t> keys;
    std::vector<float> logits, labels, weights;
  };

  Metrics& metrics_of(uint64_t key);
  void choose_values();

  std::vector<Target> targets_;
  Limits limits_;
  std::optional<Waiting> waiting_ = Waiting();  // until the values are chosen
  std::unordered_map<uint64_t, Value> values_;  // by hash
  Metrics rest_;
};

}  // namespace spate
