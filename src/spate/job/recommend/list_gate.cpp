#include "spate/job/recommend/list_gate.h"

#include <cmath>

#include "spate/io/input/events/event_schema.h"

namespace spate {
namespace {

// Three standard errors of a recall over that many users, were each a hit or a miss.
double margin_of(double recall, int64_t users) {
  return 3 * std::sqrt(recall * (1 - recall) / static_cast<double>(users));
}

}  // namespace

std::string objection_to_events(const input::EventLog& log, const Schema& schema) {
  constexpr int64_t kEnoughEvents = 100;
  const input::EventCounts& counts = log.counts;
  if (counts.incomplete > 9 * counts.events) {
    return fmt::format("only {} of {} have both a user and an item", format_count(counts.events),
                       counted(counts.events + counts.incomplete, "row"));
  }
  if (2 * counts.untimed > counts.events)
    return fmt::format("most events have no time in column {}", quote(schema.events->time));
  if (counts.events < kEnoughEvents) return "";
  if (log.items_taken == 1)
    return fmt::format("every event has the same item in column {}", quote(schema.events->item));
  if (counts.users == 1) {
    return fmt::format("every event has the same user in column {}",
                       quote(input::user_column(schema).name));
  }
  return "";
}

std::string objection_to_lists(const UsualLists& now, const UsualLists& usual,
                               std::optional<double> before) {
  if (now.users == 0) return "";
  if (before && now.recall + margin_of(*before, now.users) < 0.9 * *before) {
    return fmt::format(
        "the new model is clearly worse on --valid than the one that it continues: its recall at "
        "{} is {:.4f}, against {:.4f}",
        now.top, now.recall, *before);
  }
  if (usual.users == 0 || usual.top != now.top) return "";
  // Short histories cost a model some of its lead over the popular items, but not nearly all.
  const double lead = usual.recall - usual.popular_recall;
  const double least = std::min(now.popular_recall + lead / 4, usual.recall - lead / 2);
  if (lead <= margin_of(usual.recall, usual.users) ||
      now.recall + margin_of(least, now.users) >= least)
    return "";
  return fmt::format(
      "the items look shifted against their users: the new model's recall at {} is {:.4f}, and "
      "that of the most popular items {:.4f}, where those are usually {:.4f} and {:.4f}",
      now.top, now.recall, now.popular_recall, usual.recall, usual.popular_recall);
}

}  // namespace spate
