// The parts of a recommender's schema. A row of its batches is the item's ID, and then the features
// of each part in this order.

#pragma once

#include "spate/io/input/encode/block.h"
#include "spate/io/input/schema.h"

namespace spate::input {

enum class EventPart {
  kItem,        // the item's features that come with its events
  kJoinedItem,  // those of the side tables that are joined by item
  kContext,     // the features of the user and the occasion, and the weight
};

// Of one part alone.
Schema part_of(const Schema& schema, EventPart part);
// What the user's tower reads of an event, given the items' vectors: the item's ID and the context.
Schema user_tower_schema(const Schema& schema);

RowShape event_row_shape(const Schema& schema);

inline const SchemaColumn& user_column(const Schema& schema) {
  return *schema.find(SchemaColumn::Kind::kGroup);
}
inline const SchemaColumn& item_column(const Schema& schema) {
  return *schema.find(schema.events->item);
}

}  // namespace spate::input
