// Runs a recommender's towers, and from their vectors makes and measures lists.

#pragma once

#include <memory>
#include <span>
#include <vector>

#include "spate/base/trace.h"
#include "spate/data/reader.h"
#include "spate/io/input/events/event_collator.h"
#include "spate/io/input/events/event_log.h"
#include "spate/models/model.h"
#include "spate/objectives/metrics.h"
#include "spate/retrieval/item_index.h"
#include "spate/retrieval/popular_items.h"

namespace spate {

// Among ranks each has one and makes the same calls, since they share the table.
class Retriever {
 public:
  using Users = std::span<const input::UserHistory>;

  // Takes each batch of a reader, which it starts, through the network.
  using OnOutputs = FunctionRef<void(const Batch&, std::span<const float> outputs)>;
  using Forward = std::function<void(Reader&, OnOutputs)>;

  // The schema must hold its catalogue. The allocator, the pool and any tracer must outlive it. Its
  // const methods are as thread-safe as `forward` is.
  Retriever(const Schema& schema, const Architecture& architecture, Forward forward,
            Allocator& allocator, TaskPool& pool, std::stop_token stop = {},
            Tracer* tracer = nullptr);

  const std::shared_ptr<const input::ItemFeatures>& items() const { return items_; }
  int64_t dim() const { return dim_; }

  // With the weights as they are now. It has to come before any list.
  ItemIndex& index_items();
  // [users, dim], with zeros for one who has no item that the catalogue knows.
  std::vector<float> user_vectors(Users users) const;
  // Such a user gets the popular items.
  std::vector<ItemList> lists(Users users, const PopularItems& popular, int64_t top,
                              bool repeats) const;
  // It indexes the items first. The ranks share the users.
  Quality measure(const input::HeldOutUsers& held_out, int64_t top, Communicator& ranks);

 private:
  void score(int64_t batches, FunctionRef<void(int64_t, input::EventCollator&)> fill,
             OnOutputs on_outputs) const;

  std::shared_ptr<const input::ItemFeatures> items_;
  int64_t dim_;
  int64_t max_history_;
  Forward forward_;
  Allocator& allocator_;
  std::stop_token stop_;
  Tracer* tracer_;
  ItemIndex index_;
};

bool has_known_item(const input::UserHistory& user);

// Shows a file's users, in chunks whose events and lists of that length take little memory.
void for_each_user_chunk(const input::RecordFile& histories, int64_t top,
                         FunctionRef<void(Retriever::Users)> visit);

}  // namespace spate
