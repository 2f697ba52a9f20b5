// The marks of rows that a model has been trained on. See contents.h.

#pragma once

#include <cstdint>
#include <set>
#include <utility>
#include <vector>

namespace spate::input {

// A survey asks after every row, so a bit filter turns nearly all away before the set is searched.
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
