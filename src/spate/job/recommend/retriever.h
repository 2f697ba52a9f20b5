// Runs a recommender's towers, and from their vectors makes and measures lists.

#pragma once

#include <memory>
#include <span>
#include <vector>

#include "spate/io/input/events/event_collator.h"
#include "spate/io/input/events/event_log.h"
#include "spate/job/run/runtime.h"
#include "spate/retrieval/item_index.h"
#include "spate/retrieval/popular_items.h"

namespace spate {

// Among ranks each has one and makes the same calls, since they share the table.
class Retriever {
 public:
  using Users = std::span<const input::UserHistory>;

  // The schema must hold its catalogue. The stepper and the runtime must outlive it.
  Retriever(const Schema& schema, const Recipe& recipe, Stepper& stepper, Runtime& runtime,
            std::stop_token stop);

  const std::shared_ptr<const input::ItemFeatures>& items() const { return items_; }
  int64_t dim() const { return dim_; }

  // With the weights as they are now. It has to come before any list.
  ItemIndex& index_items();
  // [users, dim], with zeros for one who has no item that the catalogue knows.
  std::vector<float> user_vectors(Users users);
  // Such a user gets the popular items.
  std::vector<ItemList> lists(Users users, const PopularItems& popular, int64_t top, bool repeats);
  // It indexes the items first. The ranks share the users.
  Quality measure(const input::HeldOutUsers& held_out, int64_t top);

 private:
  void score(int64_t batches, FunctionRef<void(int64_t, input::EventCollator&)> fill,
             Stepper::OnStep on_step);

  std::shared_ptr<const input::ItemFeatures> items_;
  int64_t dim_;
  int64_t max_history_;
  Stepper& stepper_;
  Runtime& runtime_;
  std::stop_token stop_;
  ItemIndex index_;
};

bool has_known_item(const input::UserHistory& user);

// Shows a file's users, in lots whose events and lists of that length take little memory.
void for_each_lot(const input::RecordFile& histories, int64_t top,
                  FunctionRef<void(Retriever::Users)> visit);

}  // namespace spate
