// Takes a model's scores for labelled rows, and measures all that eval shows of them.

#pragma once

#include <string>
#include <vector>

#include "spate/assess/coverage.h"
#include "spate/assess/grouped_auc.h"
#include "spate/assess/slicer.h"
#include "spate/data/batch.h"
#include "spate/io/input/groups/external_sort.h"

namespace spate {

class Assessor {
 public:
  // `group` may be empty.
  Assessor(const Schema& schema, std::string group, std::vector<std::string> by);

  // The columns whose text the reader has to keep.
  std::vector<std::string> keep() const;

  // `batch` is on the host, and `table_rows` is what looking up its keys gave.
  void add(const Batch& batch, std::span<const float> table_rows, const Outcomes& outcomes);

  // Once, after all rows are added.
  const Metrics& metrics();
  const CoverageMeter& coverage_meter() const { return coverage_meter_; }
  // `all` is metrics(), or the sum of several ranks'. Groups and slices are of this one's rows.
  Assessment finish(const Metrics& all) &&;

 private:
  std::vector<Target> targets_;
  std::string group_;
  std::vector<std::string> by_;

  Metrics metrics_;
  CoverageMeter coverage_meter_;
  std::vector<GroupedAuc> grouped_;  // for each target, or none
  std::vector<Slicer> slicers_;

  // Of a model that ranks: its column of groups, and each row's score and grade by its group.
  std::optional<SchemaColumn> ranked_within_;
  input::ExternalSort ranked_;
};

}  // namespace spate
