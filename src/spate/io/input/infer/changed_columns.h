// The columns that a later input has gained or lost.

#pragma once

#include "spate/base/task_pool.h"
#include "spate/io/input/infer/profile.h"
#include "spate/io/input/options.h"

namespace spate::input {

// The sample's columns that the schema does not know, and that could be features.
std::vector<std::string> new_columns(Sample sample, const Schema& schema,
                                     const InputOptions& options);

// The schema with those as features after its own, and without the features that the sample lacks
// or the options ignore. It puts the sample's chunks in another order.
Schema with_changed_columns(Schema schema, std::span<std::unique_ptr<Records>> sample,
                            const InputOptions& options, const Notify& notify, TaskPool& pool);

}  // namespace spate::input
