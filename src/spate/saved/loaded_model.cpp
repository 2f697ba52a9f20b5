#include "spate/saved/loaded_model.h"

#include <algorithm>
#include <unordered_set>

namespace spate {
namespace {

// Those of a piece's rows that have one of these keys.
NamedTensors rows_among(const NamedTensors& piece, const std::unordered_set<uint64_t>& wanted,
                        int64_t width, Allocator& allocator) {
  const auto keys = saved_tensor(piece, "key", DType::kUint64).host<uint64_t>();
  const auto weights =
      saved_tensor(piece, "weights", DType::kFloat32, Shape{std::ssize(keys), width}).host<float>();
  std::vector<uint64_t> own_keys;
  std::vector<float> own_weights;
  for (size_t row = 0; row < keys.size(); ++row) {
    if (!wanted.contains(keys[row])) continue;
    own_keys.push_back(keys[row]);
    std::ranges::copy(weights.subspan(row * width, width), std::back_inserter(own_weights));
  }
  // Only training needs to know a key's namespace.
  return {{"key", Tensor::of(allocator, own_keys)},
          {"space", Tensor::of(allocator, std::vector<uint16_t>(own_keys.size()))},
          {"weights", Tensor::of(allocator, own_weights).reshape({std::ssize(own_keys), width})}};
}

}  // namespace

LoadedModel::LoadedModel(Recipe recipe, const NamedTensors& dense, const Compute& compute,
                         TaskPool& pool, Part part)
    : recipe_(std::move(recipe)),
      allocator_(compute.allocator),
      pool_(pool),
      network_(recipe_.network(compute)),
      table_({.dim = recipe_.table.dim,
              .wide = recipe_.table.wide,
              .trainable = false,
              .part = part,
              .counts = recipe_.table.counts},
             allocator_, pool) {
  network_.weights().restore(dense);
}

void LoadedModel::load_rows(const ModelReader& saved, const std::stop_token& stop) {
  saved.load_table(table_, allocator_, pool_, stop);
}

void LoadedModel::load_rows(const ModelReader& saved, std::span<const uint64_t> keys,
                            const std::stop_token& stop) {
  const std::unordered_set<uint64_t> wanted(keys.begin(), keys.end());
  const auto restore = [&](Section section, const NamedTensors& piece) {
    table_.restore(section, section == Section::kRows
                                ? rows_among(piece, wanted, table_.width(), allocator_)
                                : piece);
  };
  saved.read_table(table_.options(), restore, allocator_, pool_, stop);
}

}  // namespace spate
