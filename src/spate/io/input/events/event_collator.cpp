#include "spate/io/input/events/event_collator.h"

#include <ranges>

#include "spate/base/random.h"
#include "spate/data/batch_slice.h"
#include "spate/io/input/encode/encoder.h"
#include "spate/io/input/events/event_schema.h"
#include "spate/io/input/groups/row_scan.h"
#include "spate/io/input/id_records.h"
#include "spate/io/input/limits.h"

namespace spate::input {

ItemFeatures::ItemFeatures(const Schema& schema, Allocator& allocator)
    : catalogue_(schema.events->catalogue), shape_(event_row_shape(schema)) {
  ensure(catalogue_ != nullptr, "the schema does not hold its catalogue");
  const auto encoder_of = [&](EventPart part) {
    return Encoder(part_of(schema, part), {}, /*labelled=*/false, allocator);
  };
  const auto pack_blank = [&](EventPart part, Packer& packer) {
    const Encoder encoder = encoder_of(part);
    pack_features(encoder.encode(IdRecords()), 0, encoder.shape(), packer);
  };
  pack_blank(EventPart::kItem, blank_item_);
  pack_blank(EventPart::kContext, blank_context_);

  const Encoder joined = encoder_of(EventPart::kJoinedItem);
  if (!blank_item_.bytes().empty() || !joined.columns().empty())
    missing_key_ = key_in(item_column(schema), "");
  if (joined.columns().empty()) return;
  joined_starts_ = {0};
  for (const auto some : catalogue_->items() | std::views::chunk(kChunkRows)) {
    std::vector<std::string_view> ids;
    for (const CatalogueItem& item : some) ids.emplace_back(item.id);
    const Block block = joined.encode(IdRecords(schema.events->item, ids));
    for (int64_t row = 0; row < std::ssize(ids); ++row) {
      pack_features(block, row, joined.shape(), joined_);
      joined_starts_.push_back(joined_.bytes().size());
    }
  }
}

void ItemFeatures::add_row(int32_t item, Packed context, std::optional<uint64_t> seed,
                           BlockBuilder& rows) const {
  const CatalogueItem& known = (*catalogue_)[item];
  const bool is_hidden =
      missing_key_ && (known.takers == 0 ||
                       (seed && unit_interval(hash_of(*seed, known.key)) * (1 + known.takers) < 1));
  rows.add_key(is_hidden ? *missing_key_ : known.key);
  rows.add_features(known.features.empty() ? blank_item_.bytes() : known.features);
  if (!joined_starts_.empty()) {
    const size_t start = joined_starts_[item];
    rows.add_features(joined_.bytes().subspan(start, joined_starts_[item + 1] - start));
  }
  rows.add_features(context.empty() ? blank_context_.bytes() : context);
}

// The table counts an event as a click, and a negative as only shown.
void EventCollator::add_group(std::span<const UserEvent> events) {
  for (const UserEvent& event : events) {
    items_->add_row(event.item, event.context, seed_, rows_);
    rows_.add_label(1);
  }
  groups_.push_back(static_cast<int32_t>(events.size()));
  block_.events += std::ssize(events);
  ++block_.groups;
}

void EventCollator::add_item(int32_t item) {
  items_->add_row(item, {}, seed_, rows_);
  rows_.add_label(0);
  ++block_.items;
}

void EventCollator::end_block() {
  if (rows_in_block() > 0) blocks_.push_back(std::exchange(block_, {}));
}

Batch EventCollator::finish() {
  end_block();
  int64_t rows = 0;
  for (const EventBlock& block : blocks_) rows += block.events + block.items;
  Batch batch = rows_.collate(rows, collator_, allocator_);
  batch.inputs.places = places_in(groups_, allocator_);
  batch.groups = std::exchange(groups_, {});
  batch.blocks = std::exchange(blocks_, {});
  return batch;
}

}  // namespace spate::input
