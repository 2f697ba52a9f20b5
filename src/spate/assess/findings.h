// What can be found out about a model beyond its overall figures. Plain values.

#pragma once

#include <cstdint>
#include <map>
#include <optional>
#include <string>
#include <vector>

#include "spate/objectives/metrics.h"

namespace spate {

// How well one label is ranked within groups of rows.
struct Grouped {
  std::optional<double> auc;  // absent unless some group has both classes
  int64_t groups = 0;         // that do, of those sampled
  double sampled_share = 1;   // of all groups
};

struct Slice {
  std::optional<std::string> value;  // absent for the rest of the values together
  Quality quality;
};

struct Slicing {
  std::string column;
  std::vector<Slice> slices;  // the largest first, and the rest last
};

// One model's figures on some rows.
struct Assessment {
  Quality quality;
  std::vector<Grouped> grouped;  // for each target, if rows were grouped
  std::vector<Slicing> slicings;
};

// A share for each column that has one, by name.
using ColumnShares = std::map<std::string, double, std::less<>>;

struct Coverage {
  ColumnShares missing;  // of the rows
  ColumnShares unseen;   // of the IDs that are there, those that the table has no row for
};

// What shuffling a column among the rows does to one target's loss, as shares of that loss.
struct Importance {
  double rise = 0;
  double error = 0;  // the standard error of the rise
};

// What a sample of rows shows when it is scored as it is, and with each column shuffled.
struct SampleFindings {
  // Some rows with scores that lie together.
  struct Band {
    double score = 0;  // both are means
    double value = 0;
  };
  struct OfTarget {
    std::map<std::string, Importance, std::less<>> columns;
    std::vector<Band> bands;  // of a regression target, from the lowest scores up
  };

  int64_t rows = 0;
  std::vector<OfTarget> targets;
};

struct EvalResult : Assessment {
  // Its targets and slices are those of the model, in the same order. A target that the baseline
  // lacks has no rows.
  struct Baseline : Assessment {
    std::string model;
  };

  int64_t bad_rows = 0;
  std::string group;                 // the column, if any
  std::vector<std::string> columns;  // that the model reads
  Coverage coverage;
  Coverage in_training;
  std::optional<Baseline> baseline;
  std::optional<SampleFindings> findings;
  std::string report;  // the file, if any
};

// The figures of a model's target by its number.
inline const Quality& of_target(const Quality& all, size_t target) {
  return target == 0 ? all : all.others.at(target - 1);
}
const Quality& of_target(Quality&& temporary, size_t target) = delete;

inline size_t target_count(const Quality& all) { return 1 + all.others.size(); }

}  // namespace spate
