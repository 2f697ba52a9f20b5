#include "spate/io/input/groups/row_scan.h"

#include "spate/base/text.h"
#include "spate/io/input/encode/keys.h"
#include "spate/io/input/text/spelling.h"

namespace spate::input {

uint64_t key_in(const SchemaColumn& column, std::string_view text) {
  std::string scratch;
  return key_of(spell_id(text, column.spelling, scratch), space_seed(column.name));
}

SingleIds::SingleIds(Records& records, const SchemaColumn& column, std::string_view role)
    : missing_(key_in(column, "")) {
  records.read_named(column.name, role, cells_);
  for (int64_t row = 0; row < records.rows; ++row) {
    keys_.push_back(key_in(column, text(row)));
    if (cells_.of(row).size() <= 1) continue;
    records.faults.add(row, [&] {
      return fmt::format("column {} has {} values, but takes one. Give each a row of its own",
                         quote(column.name), cells_.of(row).size());
    });
  }
}

}  // namespace spate::input
