#include "spate/io/input/events/catalogue.h"

#include <algorithm>
#include <cmath>
#include <ranges>

#include "spate/base/text.h"
#include "spate/base/units.h"

namespace spate::input {
namespace {

// Saved models depend on these names. The last has, for each item, a run of its ID and one of its
// features, and is padded with zeros.
constexpr const char* kCatalogueKeys = "catalogue/keys";
constexpr const char* kCatalogueTakers = "catalogue/takers";
constexpr const char* kCatalogueRecords = "catalogue/records";

}  // namespace

Catalogue::Catalogue(std::vector<CatalogueItem> items) : items_(std::move(items)) {
  if (items_.size() >= INT32_MAX)
    throw InputError("there are more items than the limit of {}", format_count(INT32_MAX));
  std::ranges::sort(items_, {}, &CatalogueItem::key);
  keys_ = items_ | std::views::transform(&CatalogueItem::key) | std::ranges::to<std::vector>();
}

int32_t Catalogue::find(uint64_t key) const {
  const auto found = std::ranges::lower_bound(keys_, key);
  return found != keys_.end() && *found == key ? static_cast<int32_t>(found - keys_.begin())
                                               : kUnknown;
}

std::vector<float> Catalogue::takers() const {
  return items_ | std::views::transform(&CatalogueItem::takers) | std::ranges::to<std::vector>();
}

void Catalogue::save(NamedTensors& saved, Allocator& allocator) const {
  Packer records;
  for (const CatalogueItem& item : items_) records.put_run(item.id).put_run(item.features);
  std::vector<uint64_t> words(divide_up(records.bytes().size(), sizeof(uint64_t)));
  std::ranges::copy(records.bytes(), std::as_writable_bytes(std::span(words)).begin());
  saved[kCatalogueKeys] = Tensor::of(allocator, keys_);
  saved[kCatalogueTakers] = Tensor::of(allocator, takers());
  saved[kCatalogueRecords] = Tensor::of(allocator, words);
}

Catalogue Catalogue::restore(const NamedTensors& saved) {
  const Tensor keys = saved_tensor(saved, kCatalogueKeys, DType::kUint64);
  const Tensor takers = saved_tensor(saved, kCatalogueTakers, DType::kFloat32, keys.shape());
  Unpacker records(saved_tensor(saved, kCatalogueRecords, DType::kUint64).bytes());
  std::vector<CatalogueItem> items;
  for (const auto [key, count] : std::views::zip(keys.host<uint64_t>(), takers.host<float>())) {
    if (!std::isfinite(count) || count < 0) throw InputError("an item has an impossible count.");
    CatalogueItem& item = items.emplace_back(key, std::string(text_in(records.get_run())), count);
    const Packed features = records.get_run();
    item.features.assign(features.begin(), features.end());
  }
  return Catalogue(std::move(items));
}

}  // namespace spate::input
