// Makes a recommender's batches, block by block, from events and from items of the catalogue.

#pragma once

#include <memory>
#include <optional>
#include <span>
#include <vector>

#include "spate/io/input/events/catalogue.h"
#include "spate/io/input/events/user_history.h"
#include "spate/io/input/groups/packed_row.h"
#include "spate/io/input/schema.h"

namespace spate::input {

// The features of every item, with those of its side tables looked up. Thread-safe.
class ItemFeatures {
 public:
  // The schema must hold its catalogue.
  ItemFeatures(const Schema& schema, Allocator& allocator);

  const Catalogue& catalogue() const { return *catalogue_; }
  const RowShape& shape() const { return shape_; }
  // Adds a whole row. An empty context is that of a row of empty cells.
  //
  // An item that nobody has taken has the missing ID in place of its own, and is known by its
  // features. With a `seed`, so has an item now and then that few have taken. Training thus learns
  // how such items fare; they would otherwise pass for the very type of their kind, and fill lists.
  void add_row(int32_t item, Packed context, std::optional<uint64_t> seed,
               BlockBuilder& rows) const;

 private:
  std::shared_ptr<const Catalogue> catalogue_;
  RowShape shape_;
  std::optional<uint64_t> missing_key_;  // if items have features
  Packer blank_item_, blank_context_;
  Packer joined_;
  std::vector<size_t> joined_starts_;  // of each item's, and their end; empty if there are none
};

// One thread at a time may use it.
class EventCollator {
 public:
  EventCollator(std::shared_ptr<const ItemFeatures> items, Collator::Need need,
                Allocator& allocator)
      : items_(std::move(items)),
        allocator_(allocator),
        collator_(items_->shape(), need, allocator) {}

  // For training: which IDs are hidden from now on follows from this.
  void hide_ids_by(uint64_t seed) { seed_ = seed; }
  // A block is some groups of events, whose items the catalogue must have, and then some items.
  void add_group(std::span<const UserEvent> events);
  void add_item(int32_t item);
  void end_block();

  int64_t rows_in_block() const { return block_.events + block_.items; }
  // Of the blocks so far, which are then forgotten.
  Batch finish();

 private:
  std::shared_ptr<const ItemFeatures> items_;
  Allocator& allocator_;
  Collator collator_;
  BlockBuilder rows_;
  std::optional<uint64_t> seed_;
  EventBlock block_;
  std::vector<EventBlock> blocks_;
  std::vector<int32_t> groups_;
};

}  // namespace spate::input
