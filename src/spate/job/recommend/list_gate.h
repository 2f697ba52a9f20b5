// Judges a run that continues a recommender. Each check gives the cause of a rejection, or "".

#pragma once

#include <optional>
#include <string>

#include "spate/io/input/events/event_log.h"
#include "spate/saved/model_card.h"

namespace spate {

// Before any training.
std::string objection_to_events(const input::EventLog& log, const Schema& schema);

// It objects if the lead in recall over the popular items is under a quarter of the usual lead, and
// recall has fallen by half of the usual lead; or if recall is under nine tenths of `before`, which
// is the base's on --valid, if that is given.
std::string objection_to_lists(const UsualLists& now, const UsualLists& usual,
                               std::optional<double> before);

}  // namespace spate
