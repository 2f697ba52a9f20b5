// Counts each column's missing values, and the IDs in it that a model has no row for.

#pragma once

#include <span>
#include <vector>

#include "spate/assess/features.h"
#include "spate/assess/findings.h"
#include "spate/comm/communicator.h"
#include "spate/data/batch.h"

namespace spate {

class CoverageMeter {
 public:
  explicit CoverageMeter(const Schema& schema);

  // `batch` is on the host, and `table_rows` is what looking up its keys gave.
  void add(const Batch& batch, std::span<const float> table_rows);

  // A batch does not show which values of these columns were missing, since they have no keys.
  std::vector<std::string> columns_without_keys() const;
  void add_missing(size_t column_without_keys, int64_t rows);

  // Of all the ranks' batches. Each rank calls it.
  Coverage coverage(Communicator& ranks = alone()) const;
  int64_t rows() const { return rows_; }  // this rank's
  // In this rank's batches, each taken by itself. `feature` is its place in features_of().
  int64_t distinct_ids(size_t feature) const { return counts_.at(feature).distinct; }

 private:
  struct Counts {
    int64_t missing = 0;
    int64_t ids = 0;
    int64_t unseen = 0;
    int64_t distinct = 0;
  };

  std::vector<Feature> features_;
  std::vector<size_t> without_keys_;
  int64_t fields_;
  int64_t rows_ = 0;
  std::vector<Counts> counts_;
};

}  // namespace spate
