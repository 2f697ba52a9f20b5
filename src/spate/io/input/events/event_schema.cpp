#include "spate/io/input/events/event_schema.h"

#include <algorithm>

namespace spate::input {
namespace {

// Nothing for the item's ID, and for what is not encoded.
std::optional<EventPart> part_that_has(const Schema& schema, const SchemaColumn& column) {
  if (column.kind == SchemaColumn::Kind::kWeight) return EventPart::kContext;
  if (!column.is_feature() || column.name == schema.events->item) return std::nullopt;
  if (!column.of_item) return EventPart::kContext;
  const bool by_item = column.join && schema.joins[*column.join].key == schema.events->item;
  return by_item ? EventPart::kJoinedItem : EventPart::kItem;
}

}  // namespace

Schema part_of(const Schema& schema, EventPart part) {
  Schema own = schema;
  own.joins.clear();
  std::vector<size_t> joins;
  for (SchemaColumn& column : own.columns) {
    if (part_that_has(schema, column) != part) column = {.name = column.name};
    if (!column.join) continue;
    if (!std::ranges::contains(joins, *column.join)) {
      joins.push_back(*column.join);
      own.joins.push_back(schema.joins[*column.join]);
    }
    column.join = std::ranges::find(joins, *column.join) - joins.begin();
  }
  return own;
}

Schema user_tower_schema(const Schema& schema) {
  Schema own = part_of(schema, EventPart::kContext);
  const SchemaColumn& item = item_column(schema);
  std::erase_if(own.columns, [&](const SchemaColumn& column) { return column.name == item.name; });
  own.columns.insert(own.columns.begin(), item);
  return own;
}

RowShape event_row_shape(const Schema& schema) {
  const std::vector<KeySpace> all = schema.spaces();
  RowShape shape = {.numbers = schema.numbers(), .targets = 1};
  const auto add = [&](const std::vector<KeySpace>& spaces) {
    for (const KeySpace& space : spaces) {
      shape.spaces.push_back(
          static_cast<uint16_t>(std::ranges::find(all, space.name, &KeySpace::name) - all.begin()));
    }
  };
  add(schema.spaces(item_column(schema)));
  for (const EventPart part : {EventPart::kItem, EventPart::kJoinedItem, EventPart::kContext})
    add(part_of(schema, part).spaces());
  return shape;
}

}  // namespace spate::input
