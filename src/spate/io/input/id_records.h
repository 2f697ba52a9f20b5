// Rows that come from no file: they have an ID in one column, and every other cell is empty.

#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "spate/io/input/records.h"

namespace spate::input {

class IdRecords final : public Records {
 public:
  // By default, one row that has nothing.
  explicit IdRecords(const std::string& column = {}, std::vector<std::string_view> ids = {""})
      : ids_(std::move(ids)) {
    auto names = std::make_shared<Header>("", "", Header::Style::kSparse);
    if (!column.empty()) names->add(column);
    header = std::move(names);
    rows = std::ssize(ids_);
  }

  void read(size_t /*column*/, Cells& cells) const override {
    cells.clear();
    cells.values = ids_;
  }
  std::string where(int64_t /*row*/) const override { return "a row of an ID alone"; }

 private:
  std::vector<std::string_view> ids_;
};

}  // namespace spate::input
