// Whether a log's IDs come and go, as the articles of a news site do.

#pragma once

#include "spate/assess/id_sample.h"

namespace spate {

// The sample is in order of time. It has turnover if, in some field of many IDs, most rows have an
// ID that was there a moment before, and few have one that was there half the log before.
bool has_turnover(const IdSample& sample);

}  // namespace spate
