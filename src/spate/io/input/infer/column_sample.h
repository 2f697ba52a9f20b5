// One column of a sample, with its lists split, and the doubts that its values leave.

#pragma once

#include <deque>
#include <string>

#include "spate/io/input/infer/profile.h"

namespace spate::input {

class ColumnSample {
 public:
  struct Part {
    const Records& records;
    DecimalMark decimal;
    Faults faults;
    Cells cells;
  };

  // `decimal` is the schema's mark.
  ColumnSample(Sample sample, SchemaColumn column, std::string_view decimal);

  // The column's own, or Hive's if the values have that.
  const std::string& separator() const { return separator_; }
  const std::deque<Part>& parts() const { return parts_; }

  // Asks holds(text, part) of each value of each good row, trimmed, unless it is empty. It stops at
  // the first that fails.
  template <class Holds>
  bool all_values(Holds holds) const {
    for (const Part& part : parts_) {
      for (int64_t row = 0; row < part.records.rows; ++row) {
        if (part.faults.has(row)) continue;
        for (const std::string_view value : part.cells.of(row)) {
          const std::string_view text = trim(value);
          if (!text.empty() && !holds(text, part)) return false;
        }
      }
    }
    return true;
  }

  template <class Visit>
  void for_each_value(Visit visit) const {
    all_values([&](std::string_view text, const Part& part) {
      visit(text, part);
      return true;
    });
  }

  Spelling spelling() const;
  // Whether its items come with times, which a struct or a map cannot tell from weights.
  bool has_times_for_weights() const;

 private:
  void find_hive_separators(SchemaColumn& column) const;
  bool holds_printed_lists() const;
  std::optional<Spelling> boolean_spelling() const;
  bool holds_numerals() const;

  bool is_text_;
  std::deque<Part> parts_;
  std::string separator_;
};

// What a column may hold in place of what it is read as, where its values cannot settle that.
//
// Each gives a notice, or "". `column` is as it will be read.

// For IDs that are each several, joined.
std::string doubt_joined_ids(const ColumnSample& sample, const SchemaColumn& column);
// For numbers whose decimal comma may part two IDs.
std::string doubt_decimal_commas(const ColumnSample& sample, const SchemaColumn& column);
// For durations such as 59:30, which may be minutes and seconds.
std::string doubt_clocks(const ColumnSample& sample, const SchemaColumn& column);
// For IDs that are too long for the floats that hold them.
std::string doubt_rounded_ids(const ColumnSample& sample, const SchemaColumn& column, Hint hint);

}  // namespace spate::input
