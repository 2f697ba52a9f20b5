// Measures lists against what their users went on to take.

#pragma once

#include "spate/comm/communicator.h"
#include "spate/retrieval/item_index.h"

namespace spate {

class ListMeter {
 public:
  // The means over the users, and the share of the items that some list has.
  struct Figures {
    double recall = 0;
    double ndcg = 0;
    double coverage = 0;
  };

  ListMeter(int64_t items, int64_t top) : top_(top), listed_(items) {}

  // `later` is not empty. An item that no list can have counts there too.
  void add(const ItemList& list, std::span<const int32_t> later);
  // Of all ranks' lists, of which there has to be one. Every rank calls it, once.
  Figures finish(Communicator& ranks = alone());

 private:
  int64_t top_;
  double users_ = 0;
  double recall_ = 0;
  double ndcg_ = 0;
  std::vector<float> listed_;  // 1 for each item that was
};

}  // namespace spate
