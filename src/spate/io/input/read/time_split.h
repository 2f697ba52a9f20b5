// Finds the column that says when each row happened, and the latest rows by it.

#pragma once

#include <optional>
#include <string>
#include <vector>

#include "spate/io/input/read/catalog.h"
#include "spate/io/input/read/chunk_streams.h"
#include "spate/io/input/read/hold_out.h"

namespace spate::input {

struct TimeColumn {
  TimeColumn(std::string column, const Schema& schema);

  std::string name;
  std::string date_order;
  bool by_flag = false;  // a value that is no time then makes its row bad
  // Set if the schema reads the column as times. Otherwise its digits only give an order.
  std::optional<Spelling> spelling;

  // The time of each row, or -infinity if it has none.
  std::vector<double> times_of(Records& records) const;
  // Whether most of the later rows come after all of the earlier.
  bool advances(Records& earlier, Records& later) const;
};

// Judges by the input's first rows. `usual` is taken if they have it. Otherwise it is a column of
// dates or timestamps: one that they are sorted by, or else one that is named as an event's time
// is, or else the latest, since a row's other dates, such as its user's first visit, come before
// it.
std::optional<TimeColumn> find_time_column(Records& first, const Schema& schema,
                                           const std::string& usual);

// About held_out_share() of the rows. Those of one time stay together, so there may be far more or
// fewer, or none if all have the same.
RowSet latest_rows(const Scan& scan, const TimeColumn& column);

// Whether those rows end the input, and come by time and by nothing else, give or take some jitter.
bool ends_in_order(const Scan& scan, const TimeColumn& column, const RowSet& latest);

}  // namespace spate::input
