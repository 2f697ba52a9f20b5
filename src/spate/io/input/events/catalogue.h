// The items that a recommender can list. Unlike the rest of a model, it holds their own IDs.

#pragma once

#include <cstdint>
#include <string>
#include <vector>

#include "spate/io/input/groups/packer.h"
#include "spate/tensor/tensor.h"

namespace spate::input {

struct CatalogueItem {
  uint64_t key = 0;
  std::string id;
  // How many users took it, those of earlier runs counting less. It is 0 for one that only a side
  // table has.
  float takers = 0;
  std::vector<std::byte> features;  // those of its latest event, packed; empty if it had none
};

// Items are numbered in the order of their keys. Thread-safe.
class Catalogue {
 public:
  static constexpr int32_t kUnknown = -1;

  explicit Catalogue(std::vector<CatalogueItem> items);

  int32_t size() const { return static_cast<int32_t>(items_.size()); }
  const CatalogueItem& operator[](int32_t item) const { return items_[item]; }
  const std::vector<CatalogueItem>& items() const { return items_; }
  int32_t find(uint64_t key) const;
  std::vector<float> takers() const;
  // Only while it is being made.
  void add_taker(int32_t item) { items_[item].takers += 1; }

  // Beside the side tables. restore() throws InputError if they are damaged.
  //
  // `catalogue/records` is little-endian bytes, padded with zeros to whole words. Each item has its
  // ID and then its features, each after a uint32 of its size. The features are a uint32 of the
  // size of its float32 numbers, those numbers, and for each field a uint32 count of uint64 keys,
  // each followed by its float32 weight.
  void save(NamedTensors& saved, Allocator& allocator) const;
  static Catalogue restore(const NamedTensors& saved);

 private:
  std::vector<uint64_t> keys_;
  std::vector<CatalogueItem> items_;
};

}  // namespace spate::input
