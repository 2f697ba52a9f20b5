// What eval measures of a recommender.

#pragma once

#include "spate/assess/findings.h"
#include "spate/config/settings.h"
#include "spate/job/observer.h"

namespace spate {

// With any baseline, and without the report. It is for one process.
EvalResult eval_recommender(const std::string& model, const Settings& settings, Observer& observer);

}  // namespace spate
