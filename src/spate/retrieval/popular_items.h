// The list for a user of whom nothing is known, and the one that a model has to beat.

#pragma once

#include "spate/retrieval/item_index.h"

namespace spate {

class PopularItems {
 public:
  // How many users took each item.
  explicit PopularItems(std::span<const float> takers);

  // An item's score is its share of all that was taken. `excluded` ascends.
  ItemList list(std::span<const int32_t> excluded, int64_t top) const;

 private:
  ItemList all_;
};

}  // namespace spate
