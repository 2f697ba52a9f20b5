// Draws the negatives of a sampled softmax from the catalogue.

#pragma once

#include <cstdint>
#include <span>
#include <vector>

namespace spate::input {

// An item's chance goes with the root of its takers. One that nobody has taken is never drawn: it
// may not have been on offer. One thread at a time may use it.
class NegativeSampler {
 public:
  struct Negative {
    int32_t item = 0;
    float correction = 0;  // -log of its chance of being among those drawn
  };

  NegativeSampler(std::span<const float> takers, int64_t wanted);

  // That many distinct items or, if there are not many more, all of them. They are valid until the
  // next call.
  std::span<const Negative> draw(uint64_t seed);
  // An item's place among those, or -1.
  int32_t place_of(int32_t item) const { return places_[item]; }

 private:
  // One column of Walker's alias table.
  struct Column {
    float chance;  // of drawing its item, in all
    float kept;    // the share of the column that is the item's own
    int32_t item, alias;
  };

  int64_t wanted_;
  std::vector<Column> columns_;  // empty if every item is a negative
  std::vector<Negative> drawn_;
  std::vector<int32_t> places_;
};

}  // namespace spate::input
