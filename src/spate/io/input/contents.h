// What some input holds, in a few bytes: how a model knows the rows that it has been trained on.
//
// A mark is the sum of the rows' hashes. So it depends on the rows alone, and not on their paths,
// their order, or how they are cut into files.

#pragma once

#include <cstdint>
#include <set>
#include <utility>
#include <vector>

namespace spate {

struct Contents {
  int64_t rows = 0;
  uint64_t all = 0;             // the mark of all the rows
  std::vector<uint64_t> files;  // that of each file that has any

  void add_file(int64_t file_rows, uint64_t mark) {
    if (file_rows == 0) return;
    rows += file_rows;
    all += mark;
    files.push_back(mark);
  }

  friend bool operator==(const Contents&, const Contents&) = default;
};

}  // namespace spate

namespace spate::input {

// The marks of rows that a model has been trained on. A survey asks after every row, so a bit
// filter turns nearly all away before the set is searched.
class MarkSet {
 public:
  explicit MarkSet(std::set<uint64_t> marks) : marks_(std::move(marks)) {
    for (const uint64_t mark : marks_) filter_[mark % kFilterBits] = true;
  }

  bool contains(uint64_t mark) const {
    return filter_[mark % kFilterBits] && marks_.contains(mark);
  }

 private:
  static constexpr uint64_t kFilterBits = 1 << 18;

  std::set<uint64_t> marks_;
  std::vector<bool> filter_ = std::vector<bool>(kFilterBits);
};

}  // namespace spate::input
