// Lists that are written as text, such as a|b|c or a=0.5|b=2.

#pragma once

#include <span>
#include <string>
#include <string_view>

#include "spate/io/input/records.h"
#include "spate/io/input/schema.h"

namespace spate::input {

inline constexpr std::string_view kHiveSeparator = "\x02";
inline constexpr std::string_view kHiveMapSeparator = "\x03";  // between a key and its value

// One value of --list.
struct ListFlag {
  // A column's name may have a colon too, so the longest of `names` that fits is taken.
  ListFlag(std::string_view text, std::span<const std::string> names);

  std::string column;
  std::string separator;
  std::string weight_separator;
};

// Gives the schema's columns the separators of these values of --list.
void apply_list_flags(std::span<const std::string> flags, Schema& schema);

// Whether a text shows itself to be a list, as [1, 2], {a,b} and Hive's items between ^B do.
bool is_printed_list(std::string_view text);

// Splits the cells at the column's separators or, if it has none but `is_list`, those that are
// printed lists. Free text is split into its words. An item whose weight is not a finite number
// makes its row bad, and so does a list that is over the limit.
void split_lists(const SchemaColumn& column, bool is_list, DecimalMark decimal, Cells& cells,
                 Faults& faults);

// Whether cells of a column that the model reads as a list have text that it could not split. Read
// as one ID, a whole list would get a score and no complaint.
bool lacks_separator(const SchemaColumn& column, std::span<const std::string_view> texts);

}  // namespace spate::input
