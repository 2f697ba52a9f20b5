#include "spate/saved/loaded_model.h"

#include <algorithm>
#include <ranges>
#include <unordered_set>

namespace spate {
namespace {

// Only training needs to know a key's namespace.
NamedTensors piece_of(const std::vector<uint64_t>& keys, const std::vector<float>& weights,
                      int64_t width, Allocator& allocator) {
  return {{"key", Tensor::of(allocator, keys)},
          {"space", Tensor::of(allocator, std::vector<uint16_t>(keys.size()))},
          {"weights", Tensor::of(allocator, weights).reshape({std::ssize(keys), width})}};
}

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
  return piece_of(own_keys, own_weights, width, allocator);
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

void LoadedModel::load_changes(const ModelReader& saved, size_t first_layer,
                               const std::stop_token& stop) {
  const int64_t width = table_.width();
  const auto restore = [&](Section section, const NamedTensors& piece) {
    if (section == Section::kRows) return table_.restore(section, piece);
    const auto keys = saved_tensor(piece, "key", DType::kUint64).host<uint64_t>();
    table_.restore(Section::kRows,
                   piece_of({keys.begin(), keys.end()}, std::vector<float>(keys.size() * width),
                            width, allocator_));
  };
  saved.read_table(table_.options(), restore, allocator_, pool_, stop, first_layer);
}

void LoadedModel::apply_changes(LoadedModel& changes) {
  constexpr size_t kRowsAtOnce = 256;
  const int64_t width = table_.width();
  std::vector<uint64_t> all;
  changes.table_.for_each_key([&](uint64_t key) { all.push_back(key); });
  for (const auto some : all | std::views::chunk(kRowsAtOnce)) {
    const std::vector<uint64_t> keys(some.begin(), some.end());
    std::vector<float> rows(keys.size() * width);
    changes.table_.look_up(keys, rows);
    std::vector<uint64_t> evicted;
    for (const auto& [key, row] : std::views::zip(keys, rows | std::views::chunk(width))) {
      if (std::ranges::count(row, 0.0F) == width) evicted.push_back(key);
    }
    table_.restore(Section::kRows, piece_of(keys, rows, width, allocator_));
    table_.restore(Section::kEvicted, {{"key", Tensor::of(allocator_, evicted)}});
  }
}

}  // namespace spate
