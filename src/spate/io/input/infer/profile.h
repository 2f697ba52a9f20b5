// What a sample shows of one column, and so how the column is best read.

#pragma once

#include <map>
#include <memory>
#include <span>
#include <string>
#include <vector>

#include "spate/io/input/infer/integer_ids.h"
#include "spate/io/input/records.h"
#include "spate/io/input/schema.h"

namespace spate::input {

using Sample = std::span<const std::unique_ptr<Records>>;
using Outcomes = std::vector<std::vector<bool>>;  // for each row of each of its chunks

// What is known of a column before its values are seen.
struct Prior {
  enum class Asked { kNothing, kNumeric, kCategorical, kText };

  SchemaColumn column;  // its name and separators
  Hint hint = Hint::kNone;
  Asked asked = Asked::kNothing;
  bool is_time = false;        // named by --time
  bool knows_decimal = false;  // by --decimal
  bool is_id = false;          // by another column, or as the key of a join
};

struct Finding {
  SchemaColumn column;
  bool needs_date_order = false;     // some of its dates could be read two ways
  std::string date_order;            // if its other dates show it
  std::vector<std::string> notices;  // some may be empty
  std::string unreadable;            // as Records::unreadable()
  std::vector<double> integers;      // distinct and ascending, if they are or may be IDs
};

// With this share of numbers or dates, a column's other values are taken for faults, not for IDs.
inline bool nearly_all(int64_t some, int64_t all) { return some > 0 && 10 * some >= 9 * all; }

// `decimal` is the schema's mark.
Finding profile_column(Sample sample, const Prior& prior, std::string_view decimal,
                       TargetOutcomes outcomes);

// For each of the schema's features, the share of the rows in which it is empty, null or absent. A
// word such as NA may be a real ID, so among IDs it counts only if the column has nothing else.
std::map<std::string, double> missing_shares(Sample sample, const Schema& schema);

}  // namespace spate::input
