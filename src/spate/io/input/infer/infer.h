// From a sample and the options to a schema.

#pragma once

#include "spate/base/task_pool.h"
#include "spate/base/text.h"
#include "spate/io/input/infer/profile.h"
#include "spate/io/input/join/side_file.h"
#include "spate/io/input/options.h"

namespace spate::input {

struct Inference {
  Sample sample;  // not empty
  bool whole;     // whether it is all the input
  bool needs_label;
  const InputOptions& options;
  const Notify& notify;
  std::span<SideFile> sides;  // they are told what the schema names their columns
};

// For each target, whether each row is positive, or above the mean.
std::vector<std::vector<bool>> outcomes_by_target(Sample sample, const Schema& schema,
                                                  const InputOptions& options);
// Completes what profile_column() found with what the options and the schema decide.
void settle_column(SchemaColumn& column, const Schema& schema, const InputOptions& options);

// Its joins have no tables yet.
Schema infer_schema(const Inference& inference, TaskPool& pool);

// A stored schema with what the options say of its label, weight, lists, numbers and dates.
Schema amend_schema(Schema schema, const InputOptions& options);

// Of the schema's weight column, unmoved by outliers; 1 if it has none, or the sample has no weight
// above 0.
double mean_weight(Sample sample, const Schema& schema);

}  // namespace spate::input
