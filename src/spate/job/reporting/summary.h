// What a finished model consists of, for inspect and for the reports.

#pragma once

#include "spate/job/results.h"
#include "spate/report/pages.h"
#include "spate/saved/model_card.h"

namespace spate {

// Of the model's data it reads only the dense weights.
ModelSummary summarise(const ModelReader& model, const std::string& folder, Allocator& allocator);

report::ModelFacts facts_of(const ModelSummary& summary);
// The columns that it reads.
std::vector<std::string> feature_names(const Schema& schema);

}  // namespace spate
