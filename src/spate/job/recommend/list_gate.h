// Judges a run that continues a recommender. Each check gives the cause of a rejection, or "".

#pragma once

#include <optional>
#include <string>

#include "spate/io/input/events/event_log.h"
#include "spate/saved/model_card.h"

namespace spate {

// Before any training.
std::string objection_to_events(const input::EventLog& log, const Schema& schema);

// `before` is the base's recall on --valid, if that is given.
std::string objection_to_lists(const UsualLists& now, const UsualLists& usual,
                               std::optional<double> before);

}  // namespace spate
